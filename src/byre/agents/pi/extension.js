// Tells byre what only Pi knows. It is loaded for one launch, with HOOK defined above this line.
// As CommonJS, because Pi would spend half a second on transpiling a module.
const { spawnSync } = require("node:child_process");

function tell(message) {
  // Synchronous, so that messages keep their order and the last one is out before Pi exits.
  spawnSync(HOOK[0], HOOK.slice(1), { input: JSON.stringify(message), stdio: ["pipe", "ignore", "ignore"] });
}

// Pi exits 0 on these signals, just as when the user quits. Extensions are loaded anew for each conversation.
const LISTENING = Symbol.for("byre.listening");
if (!process[LISTENING]) {
  process[LISTENING] = true;
  for (const signal of ["SIGTERM", "SIGHUP"]) {
    process.prependOnceListener(signal, () => {
      tell({ event: "signal" });
      // Listening must not keep alive a Pi that has no handler of its own.
      if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
    });
  }
}

module.exports = (pi) => {
  const report = (_, context) => {
    if (!context.hasUI) return; // A sub-agent in this process.
    tell({
      event: "state",
      sessionId: context.sessionManager.getSessionId(),
      sessionFile: context.sessionManager.getSessionFile(),
      model: { provider: context.model?.provider, id: context.model?.id, contextWindow: context.model?.contextWindow },
      thinkingLevel: pi.getThinkingLevel?.(),
    });
  };
  // Older versions and OMP announce a change of conversation with events of its own.
  const changes = ["session_start", "session_switch", "session_fork", "session_branch"];
  for (const event of [...changes, "model_select", "thinking_level_select"]) pi.on(event, report);
};

import { execFile, spawnSync } from "node:child_process";

const RECENT = 30;
const USAGE = "/all restores what was lost, /all recent offers the last 24 hours, /all clear forgets what was lost.";

// Extensions are loaded anew for each conversation and at each reload, so this lives on the process.
const state = (process[Symbol.for("byre.integration")] ??= { listening: false, signalled: false, busy: false });

function listenForSignals() {
  if (state.listening) return;
  state.listening = true;
  for (const signal of ["SIGTERM", "SIGHUP"]) {
    process.prependOnceListener(signal, () => {
      state.signalled = true;
      // Listening must not keep alive a Pi that has no handler of its own.
      if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
    });
  }
}

function registers(context) {
  // Older versions do not name their mode. A sub-agent in this process has no interface.
  const interactive = context.mode ? context.mode === "tui" : context.hasUI && process.stdin.isTTY;
  return interactive && !process.env.BYRE_SESSION;
}

// Synchronous, so that messages keep their order and the last is out before Pi exits. The slow part detaches itself.
function tell(verb, context) {
  const message = {
    session_id: context.sessionManager.getSessionId(),
    transcript_path: context.sessionManager.getSessionFile(),
    cwd: context.cwd,
    args: process.argv.slice(2),
  };
  const [program, ...words] = CALLBACK.register;
  const options = { input: JSON.stringify(message), stdio: ["pipe", "ignore", "ignore"], cwd: "/", timeout: 10_000 };
  spawnSync(program, [...words, verb, String(process.pid)], options);
}

function byre(...words) {
  const [program, ...fixed] = CALLBACK.byre;
  const options = { env: { ...CALLBACK.env, ...process.env, NO_COLOR: "1" }, cwd: "/", maxBuffer: 64 << 20 };
  return new Promise((resolve) => {
    const child = execFile(program, [...fixed, ...words], options, (error, stdout, stderr) => {
      const gone = error?.code === "ENOENT" || stderr.includes("No module named byre");
      const said = gone ? "byre has been moved or uninstalled. Run `byre integrate` again." : stdout + stderr;
      resolve({ status: error ? error.code : 0, stdout, said: said.trim() });
    });
    child.stdin?.end();
  });
}

function show(context, { status, said }) {
  context.ui.notify(said, status ? "error" : "info");
}

// With --into, status 2 comes before anything has started: there is no terminal program to open tabs in.
async function withTabs(context, ...words) {
  context.ui.setStatus("byre", "byre: bringing sessions back…");
  try {
    const tried = await byre(...words, "--into");
    if (tried.status !== 2) return show(context, tried);
    const plain = await byre(...words);
    const hint = "\nbyre cannot open tabs from here. `byre attach NAME` opens a session in any terminal.";
    show(context, { ...plain, said: plain.said + (plain.status === 2 ? "" : hint) });
  } finally {
    context.ui.setStatus("byre", undefined);
  }
}

function describe(match) {
  const minutes = Math.max(0, Math.round((Date.now() / 1000 - match.updated) / 60));
  const age = minutes < 60 ? `${minutes}m` : `${Math.round(minutes / 60)}h`;
  const folder = (match.cwd ?? "").split("/").pop();
  const line = `${match.agent} · ${age} ago · ${folder} · ${[...match.title].slice(0, 60).join("")}`;
  return line.replace(/\p{Cc}/gu, " ");
}

// Null unless every word is the number of an offer. NFKC turns full-width commas and digits into plain ones.
function choose(answer, offers) {
  const words = answer.normalize("NFKC").split(/[\s,、]+/).filter(Boolean);
  const chosen = words.map((word) => (/^\d+$/.test(word) ? offers[Number(word) - 1] : undefined));
  return chosen.length && chosen.every(Boolean) ? [...new Set(chosen)] : null;
}

async function recent(context) {
  const listed = await byre("history", "--since", "24h", "--limit", "1000", "--json");
  if (listed.status) return show(context, listed);
  const stopped = JSON.parse(listed.stdout).filter((match) => !match.live);
  if (!stopped.length) return context.ui.notify("No conversation of the last 24 hours is closed.", "info");
  const offers = stopped.slice(0, RECENT);
  const lines = offers.map((match, index) => `${String(index + 1).padStart(2)}. ${describe(match)}`);
  if (stopped.length > RECENT) lines.push(`    \`byre history\` lists ${stopped.length - RECENT} more.`);
  let question = "Resume which? Numbers, split by spaces or commas.";
  let chosen = null;
  while (!chosen) {
    const answer = await context.ui.input(`${lines.join("\n")}\n\n${question}`, "1 2");
    if (!answer?.trim()) return;
    chosen = choose(answer, offers);
    question = `Give numbers from 1 to ${offers.length}, split by spaces or commas.`;
  }
  const title = `Resume ${chosen.length} conversation${chosen.length > 1 ? "s" : ""}?`;
  if (!(await context.ui.confirm(title, chosen.map(describe).join("\n")))) return;
  await withTabs(context, "resume", ...chosen.map((match) => `${match.agent}:${match.conversation}`), "-d");
}

async function all(argument, context) {
  if (state.busy) return context.ui.notify("byre is still at work on the last /all.", "info");
  state.busy = true;
  try {
    if (argument === "") await withTabs(context, "restore");
    else if (argument === "recent") await recent(context);
    else if (argument === "clear") show(context, await byre("forget", "--lost"));
    else context.ui.notify(USAGE, "warning");
  } finally {
    state.busy = false;
  }
}

export default function (pi) {
  const enter = (_, context) => {
    if (!registers(context)) return;
    listenForSignals();
    tell("enter", context);
  };
  // Older versions announce a change of conversation with events of its own.
  for (const event of ["session_start", "session_switch", "session_fork"]) pi.on(event, enter);

  pi.on("session_shutdown", async (event, context) => {
    if (!registers(context) || event.reason === "reload") return;
    // Pi calls a signal a quit too, and its own listener may get here before ours has run.
    await new Promise((resolve) => setImmediate(resolve));
    if (!state.signalled) tell("withdraw", context);
  });

  pi.registerCommand("all", {
    description: "Restore every lost session (also: recent, clear)",
    handler: (argument, context) => all((argument ?? "").trim(), context),
  });
  pi.registerShortcut("ctrl+shift+o", {
    description: "Restore every lost session",
    handler: (context) => all("", context),
  });
}

import { useMemo, useState } from "preact/hooks";
import { call, randomKey } from "../api/http";
import { origin, select } from "../state/actions";
import { tell } from "../state/notices";
import { openSheet, selected } from "../state/place";
import { isPhone } from "../state/preferences";
import { agents, hosts, rootOf, sessions, userHome, workspaceRecords } from "../state/sessions";
import { shortPath } from "../state/wording";
import { FormError } from "./parts";
import { Sheet } from "./Sheet";
import { WorktreeFields } from "./WorktreeFields";

/** Those in use, the newest first. For a worktree, the checkout that it was made from. */
function foldersOn(host: string | null): string[] {
  const recent = [...sessions.peek().values()].sort((one, other) => other.since - one.since);
  const used = [selected.peek(), ...recent].flatMap((session) =>
    session?.host === host ? (session.base ? rootOf(session) : session.cwd) : [],
  );
  const named = [...workspaceRecords.peek().values()].map(({ root }) => root);
  return [...new Set(host ? used : [...used, ...named].map(shortPath))];
}

/** A button for each would fill a phone's screen, and push the folder out of sight. */
function AgentChoice({ chosen, choose }: { chosen: string | undefined; choose: (name: string) => void }) {
  const names = agents.value.map(({ name }) => name);
  return isPhone.value ? (
    <label>
      Agent
      <select value={chosen} onChange={(event) => choose(event.currentTarget.value)}>
        {names.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  ) : (
    <fieldset class="agents">
      <legend>Agent</legend>
      {names.map((name) => (
        <label key={name} class="option">
          <input type="radio" name="agent" checked={name === chosen} onChange={() => choose(name)} />
          {name}
        </label>
      ))}
    </fieldset>
  );
}

export function NewSession() {
  const known = agents.value;
  const [name, setName] = useState(localStorage.getItem("agent"));
  const agent = known.find((agent) => agent.name === name) ?? known[0];
  const [problem, setProblem] = useState("");
  const [starting, setStarting] = useState(false);
  const key = useMemo(randomKey, []);
  const [host, setHost] = useState(selected.peek()?.host ?? null);
  const folders = useMemo(() => foldersOn(host), [host]);
  const [typed, setTyped] = useState<string | null>(null);
  const folder = typed ?? folders[0] ?? "~";
  const cwd = folder
    .trim()
    .replace(/^~(?=\/|$)/, () => (host ? "~" : userHome.value))
    .replace(/(?<=.)\/+$/, "");
  const [worktree, setWorktree] = useState(false);

  async function start(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const given = (field: string) => String(form.get(field) ?? "").trim() || null;
    setStarting(true);
    setProblem("");
    try {
      const trusted = given("trust");
      if (trusted) await call("workspaces.trust", { path: cwd, host, commands: JSON.parse(trusted) });
      const session = await call("sessions.new", {
        agent: agent?.name,
        host,
        cwd,
        worktree,
        branch: given("branch"),
        base: given("base"),
        pull_request: Number(given("pr")?.replace("#", "")) || null,
        name: given("name"),
        model: given("model"),
        prompt: given("prompt"),
        headless: form.has("headless"),
        // An older host refuses a field that it does not know.
        ...(given("sandbox") ? { sandbox: given("sandbox") === "yes" } : {}),
        key,
        origin: origin(true),
      });
      localStorage.setItem("agent", session.agent);
      openSheet(null);
      select(session);
      for (const note of session.notes) tell(note, "note");
    } catch (error) {
      setProblem((error as Error).message);
      setStarting(false);
    }
  }

  return (
    <Sheet label="New session">
      <form class="fields" onSubmit={start}>
        <h2>New session</h2>
        <AgentChoice chosen={agent?.name} choose={setName} />
        {hosts.value.length > 0 && (
          <label>
            Machine
            <select
              value={host ?? ""}
              onChange={(event) => {
                setHost(event.currentTarget.value || null);
                setTyped(null);
              }}
            >
              <option value="">This machine</option>
              {hosts.value.map(({ name, state }) => (
                <option key={name} value={name} disabled={state === "down"}>
                  {state === "up" ? name : `${name} (${state})`}
                </option>
              ))}
            </select>
          </label>
        )}
        <label>
          Folder
          <input
            name="cwd"
            list="folders"
            value={folder}
            onInput={(event) => setTyped(event.currentTarget.value)}
            required
            autocapitalize="off"
            spellcheck={false}
          />
        </label>
        <datalist id="folders">
          {folders.map((folder) => (
            <option key={folder} value={folder} />
          ))}
        </datalist>
        <div class="abreast">
          <label>
            Name
            <input name="name" placeholder="Optional" autocomplete="off" />
          </label>
          <label>
            Model
            <input name="model" placeholder="Default" autocapitalize="off" />
          </label>
          <label>
            Sandbox
            <select name="sandbox">
              <option value="">As configured</option>
              <option value="yes">In a sandbox</option>
              <option value="no">No sandbox</option>
            </select>
          </label>
        </div>
        <label>
          First message
          <textarea name="prompt" rows={3} placeholder="Optional" />
        </label>
        {agent?.modes.includes("headless") && (
          <label class="tick">
            <input type="checkbox" name="headless" /> Headless: a conversation with no terminal
          </label>
        )}
        <label class="tick">
          <input type="checkbox" checked={worktree} onChange={() => setWorktree(!worktree)} /> Worktree: a branch and a
          copy of its own
        </label>
        {worktree && <WorktreeFields folder={cwd} host={host} starting={starting} />}
        <FormError text={problem} />
        <div class="choices">
          <button type="button" class="button" onClick={() => openSheet(null)}>
            Cancel
          </button>
          <button type="submit" class="button primary" disabled={starting}>
            {starting ? "Starting…" : "Start"}
          </button>
        </div>
      </form>
    </Sheet>
  );
}

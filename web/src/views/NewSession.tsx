import { useMemo, useState } from "preact/hooks";
import { call, randomKey } from "../api/http";
import { origin, select } from "../state/actions";
import { tell } from "../state/notices";
import { openSheet, selected } from "../state/place";
import { isPhone } from "../state/preferences";
import { agents } from "../state/sessions";
import { PlaceFields, usePlace, type Where } from "./PlaceFields";
import { FormError } from "./parts";
import { Sheet } from "./Sheet";
import { WorktreeFields } from "./WorktreeFields";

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
  const [where, setWhere] = useState<Where>({ host: selected.peek()?.host ?? null, folder: null });
  const place = usePlace(where);
  const { host, cwd } = place;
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
        <PlaceFields place={place} onChange={setWhere} />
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

import { useMemo, useState } from "preact/hooks";
import { call, randomKey } from "../api/http";
import type { Session } from "../api/types";
import { origin, select } from "../state/actions";
import { openSheet, selected } from "../state/place";
import { agents, sessions, userHome } from "../state/sessions";
import { sentence, shortPath } from "../state/wording";
import { Sheet } from "./Sheet";

export function NewSession() {
  const known = agents.value;
  const [name, setName] = useState(localStorage.getItem("agent"));
  const agent = known.find((agent) => agent.name === name) ?? known[0];
  const [problem, setProblem] = useState("");
  const [starting, setStarting] = useState(false);
  const key = useMemo(randomKey, []);
  const folders = useMemo(() => {
    const recent = [...sessions.peek().values()].sort((one, other) => other.since - one.since);
    return [...new Set([selected.peek(), ...recent].flatMap((session) => (session ? shortPath(session.cwd) : [])))];
  }, []);

  async function start(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const given = (field: string) => String(form.get(field) ?? "").trim() || null;
    setStarting(true);
    try {
      const session = await call<Session>("sessions.new", {
        agent: agent?.name,
        cwd: given("cwd")
          ?.replace(/^~(?=\/|$)/, () => userHome.value)
          .replace(/(?<=.)\/+$/, ""),
        name: given("name"),
        model: given("model"),
        prompt: given("prompt"),
        headless: form.has("headless"),
        key,
        origin: origin(true),
      });
      localStorage.setItem("agent", session.agent);
      openSheet(null);
      select(session);
    } catch (error) {
      setProblem((error as Error).message);
      setStarting(false);
    }
  }

  return (
    <Sheet label="New session">
      <form class="fields" onSubmit={start}>
        <h2>New session</h2>
        <fieldset class="agents">
          <legend>Agent</legend>
          {known.map((one) => (
            <label key={one.name} class="option">
              <input type="radio" name="agent" checked={one === agent} onChange={() => setName(one.name)} />
              {one.name}
            </label>
          ))}
        </fieldset>
        <label>
          Folder
          <input
            name="cwd"
            list="folders"
            defaultValue={folders[0] ?? "~"}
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
        <div class="pair">
          <label>
            Name
            <input name="name" placeholder="Optional" autocomplete="off" />
          </label>
          <label>
            Model
            <input name="model" placeholder="Default" autocapitalize="off" />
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
        {problem && (
          <p class="complaint" role="alert">
            {sentence(problem)}
          </p>
        )}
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

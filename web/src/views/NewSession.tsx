import { useMemo, useState } from "preact/hooks";
import { call } from "../api/http";
import { origin, select } from "../state/actions";
import { tell } from "../state/notices";
import { openSheet, selected, sheet } from "../state/place";
import { isPhone } from "../state/preferences";
import {
  boundTo,
  editSession,
  openSessionDraft,
  type SessionText,
  sessionDraft,
  startSession,
} from "../state/sessionDraft";
import { agents } from "../state/sessions";
import { Choices } from "./Choices";
import { PlaceFields, usePlace } from "./PlaceFields";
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
  useMemo(() => openSessionDraft(selected.peek()?.host ?? null), []);
  const draft = sessionDraft.value;
  const agent = agents.value.find(({ name }) => name === draft.agent) ?? agents.value[0];
  const canBeHeadless = agent?.modes.includes("headless") ?? false;
  const [problem, setProblem] = useState("");
  const [starting, setStarting] = useState(false);
  const place = usePlace(draft);
  const { host, cwd } = place;

  function asked() {
    const given = (field: SessionText) => draft[field].trim() || null;
    const ofWorktree = (field: SessionText) => (draft.worktree ? given(field) : null);
    return {
      agent: agent?.name,
      host,
      cwd,
      worktree: draft.worktree,
      branch: ofWorktree("branch"),
      base: ofWorktree("base"),
      pull_request: Number(ofWorktree("pullRequest")?.replace("#", "")) || null,
      name: given("name"),
      model: given("model"),
      prompt: given("prompt"),
      headless: draft.headless && canBeHeadless,
      // An older host refuses a field that it does not know.
      ...(draft.sandbox ? { sandbox: draft.sandbox === "yes" } : {}),
    };
  }

  async function start(event: SubmitEvent) {
    event.preventDefault();
    const trusted = new FormData(event.currentTarget as HTMLFormElement).get("trust");
    editSession({ folder: place.folder });
    setStarting(true);
    setProblem("");
    try {
      if (trusted) await call("workspaces.trust", { path: cwd, host, commands: JSON.parse(String(trusted)) });
      const session = await startSession(asked(), origin(true));
      if (sheet.peek() === "new") openSheet(null);
      select(session);
      for (const note of session.notes) tell(note, "note");
    } catch (error) {
      setProblem((error as Error).message);
      setStarting(false);
      if (sheet.peek() !== "new") tell((error as Error).message, "problem");
    }
  }

  return (
    <Sheet label="New session">
      <form class="fields" onSubmit={start}>
        <h2>New session</h2>
        <AgentChoice chosen={agent?.name} choose={(name) => editSession({ agent: name })} />
        <PlaceFields place={place} onChange={editSession} />
        <div class="abreast">
          <label>
            Name
            <input {...boundTo("name")} placeholder="Optional" autocomplete="off" />
          </label>
          <label>
            Model
            <input {...boundTo("model")} placeholder="Default" autocapitalize="off" />
          </label>
          <label>
            Sandbox
            <select {...boundTo("sandbox")}>
              <option value="">As configured</option>
              <option value="yes">In a sandbox</option>
              <option value="no">No sandbox</option>
            </select>
          </label>
        </div>
        <label>
          First message
          <textarea {...boundTo("prompt")} rows={3} placeholder="Optional" />
        </label>
        {canBeHeadless && (
          <label class="tick">
            <input
              type="checkbox"
              checked={draft.headless}
              onChange={() => editSession({ headless: !draft.headless })}
            />{" "}
            Headless: a conversation with no terminal
          </label>
        )}
        <label class="tick">
          <input type="checkbox" checked={draft.worktree} onChange={() => editSession({ worktree: !draft.worktree })} />{" "}
          Worktree: a branch and a copy of its own
        </label>
        {draft.worktree && <WorktreeFields folder={cwd} host={host} starting={starting} />}
        <FormError text={problem} />
        <Choices onCancel={() => openSheet(null)} disabled={starting}>
          {starting ? "Starting…" : "Start"}
        </Choices>
      </form>
    </Sheet>
  );
}

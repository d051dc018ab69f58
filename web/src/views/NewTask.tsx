import { useState } from "preact/hooks";
import { call, Refusal, randomKey, type Takes } from "../api/http";
import type { Setup, TaskDetails } from "../api/types";
import { tell } from "../state/notices";
import { go, openSheet, sheet } from "../state/place";
import { isPhone } from "../state/preferences";
import { agents, hosts } from "../state/sessions";
import { beginNextTask, editTask, type TaskText, taskDraft } from "../state/taskDraft";
import { called, keepTask, tasks } from "../state/tasks";
import { clock } from "../state/wording";
import { hostOfFolder, PlaceFields, usePlace } from "./PlaceFields";
import { FormError } from "./parts";
import { Sheet } from "./Sheet";
import { TrustField } from "./WorktreeFields";

const FIRST_AGENTS = 5;

function bound(name: TaskText) {
  return {
    value: taskDraft.value[name],
    onInput: (event: Event) => editTask({ [name]: (event.currentTarget as HTMLInputElement).value }),
  };
}

function Line({ name, label, empty }: { name: TaskText; label: string; empty: string }) {
  return (
    <label>
      {label}
      <input {...bound(name)} placeholder={empty} autocapitalize="off" autocomplete="off" spellcheck={false} />
    </label>
  );
}

function AgentTicks({ chosen }: { chosen: string[] }) {
  const names = agents.value.filter(({ plain }) => !plain).map(({ name }) => name);
  // All of them would fill a phone's screen, and push the other fields out of sight.
  const [shown, setShown] = useState(
    names.filter((name, index) => !isPhone.peek() || index < FIRST_AGENTS || chosen.includes(name)),
  );
  const toggle = (name: string) =>
    editTask({ agents: chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name] });
  return (
    <fieldset class="agents several">
      <legend>
        Agents <span class="about">· {chosen.length ? "each makes an attempt" : "with none, the first installed"}</span>
      </legend>
      {shown.map((name) => (
        <label key={name} class="option">
          <input type="checkbox" checked={chosen.includes(name)} onChange={() => toggle(name)} />
          {name}
        </label>
      ))}
      {shown.length < names.length && (
        <button type="button" class="button" onClick={() => setShown(names)}>
          More…
        </button>
      )}
    </fieldset>
  );
}

/** After a lost answer the same key gives the task as it was first sent, whatever has been edited since. */
function isAsAsked(task: TaskDetails, asked: Takes<"tasks.add">): boolean {
  const wanted = [...(asked.agents ?? [])].sort().join();
  const given = task.attempts.map(({ agent }) => agent).sort();
  return (
    task.prompt === asked.prompt &&
    task.check === asked.check &&
    !task.after === !asked.after &&
    !task.every === !asked.every &&
    !task.at === !(asked.at || asked.every) &&
    (!wanted || wanted === given.join())
  );
}

export function NewTask() {
  const draft = taskDraft.value;
  // A draft may be older than the removal of its host, or of an agent.
  const hostIsKnown =
    hosts.value.length && (!hostOfFolder(draft) || hosts.value.some(({ name }) => name === draft.host));
  const place = usePlace(hostIsKnown || !draft.host ? draft : { host: null, folder: null });
  const chosen = draft.agents.filter((wanted) => agents.value.some(({ name }) => name === wanted));
  const earlier = [...tasks.value.values()].filter(({ every, state }) => !every && state !== "cancelled").reverse();
  const [problem, setProblem] = useState("");
  const [adding, setAdding] = useState(false);
  const [untrusted, setUntrusted] = useState<Setup | null>(null);
  const repository = { path: place.cwd, host: hostOfFolder(place) };

  async function send(trusted: FormDataEntryValue | null) {
    if (trusted) setUntrusted(await call("workspaces.trust", { ...repository, commands: JSON.parse(String(trusted)) }));
    const given = (name: TaskText) => draft[name].trim() || null;
    const asked = {
      prompt: draft.prompt,
      agents: chosen,
      host: place.host,
      cwd: place.cwd,
      name: given("name"),
      check: given("check"),
      after: given("after"),
      at: given("at"),
      every: given("every"),
      sandbox: draft.sandbox ? draft.sandbox === "yes" : null,
      key: draft.key,
    };
    const task = await call("tasks.add", asked);
    if (!tasks.peek().has(task.id)) keepTask(task); // Its event is still on the way.
    if (!isAsAsked(task, asked)) {
      editTask({ key: randomKey() });
      throw new Error(`the task ${called(task)} had been added before your last changes. Add makes this one too.`);
    }
    if (taskDraft.peek() === draft) {
      beginNextTask();
      if (sheet.peek() === "task") {
        openSheet(null);
        go("tasks");
      }
    } else {
      editTask({ key: randomKey() }); // What was typed meanwhile is the next task.
    }
    tell(`Added ${called(task)}.${task.at ? ` It starts at ${clock(task.at)}.` : ""}`);
    for (const note of task.notes) tell(`${note}.`, "note");
  }

  async function add(event: SubmitEvent) {
    event.preventDefault();
    if (adding) return;
    setAdding(true);
    setProblem("");
    try {
      await send(new FormData(event.currentTarget as HTMLFormElement).get("trust"));
    } catch (error) {
      const code = error instanceof Refusal && error.code;
      const setup = code === "forbidden" && (await call("workspaces.setup", repository).catch(() => null));
      const why = (error as Error).message;
      setUntrusted(setup || null);
      if (setup && !setup.trusted) setProblem("Nothing was added: read this repository's commands, and trust them.");
      else setProblem(code === "unreachable" ? `${why} Press Add again: the task is added only once.` : why);
      if (sheet.peek() !== "task") tell(why, "problem");
    }
    setAdding(false);
  }

  return (
    <Sheet label="New task">
      <form class="fields new-task" onSubmit={add}>
        <h2>New task</h2>
        <label>
          Prompt
          <textarea
            {...bound("prompt")}
            rows={3}
            required
            onKeyDown={(event) => {
              if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
            }}
          />
        </label>
        <PlaceFields place={place} onChange={editTask} offersAny />
        <AgentTicks chosen={chosen} />
        <div class="pair">
          <Line name="name" label="Name" empty="Optional" />
          <Line name="check" label="Check" empty="As configured" />
          <Line name="at" label="Start at" empty="02:00, in 2h" />
          <Line name="every" label="Repeat every" empty="6h, daily, cron" />
          <label>
            After
            <select {...bound("after")}>
              <option value="">Nothing</option>
              {earlier.map((task) => (
                <option key={task.id} value={task.id}>
                  {called(task)}
                </option>
              ))}
            </select>
          </label>
          <label>
            Sandbox
            <select {...bound("sandbox")}>
              <option value="">If possible</option>
              <option value="yes">In a sandbox</option>
              <option value="no">No sandbox</option>
            </select>
          </label>
        </div>
        {untrusted && <TrustField setup={untrusted} />}
        <FormError text={problem} />
        <div class="choices">
          <button type="button" class="button" onClick={() => openSheet(null)}>
            Close
          </button>
          <button type="submit" class="button primary" disabled={adding}>
            {adding ? "Adding…" : "Add"}
          </button>
        </div>
      </form>
    </Sheet>
  );
}

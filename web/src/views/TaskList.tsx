import {
  CircleCheck,
  CircleMinus,
  CircleX,
  Clock,
  GitMerge,
  ListTodo,
  LoaderCircle,
  Plus,
  TriangleAlert,
} from "lucide-preact";
import { useState } from "preact/hooks";
import type { Task } from "../api/types";
import { go, openSheet } from "../state/place";
import { about, called, isStale, TASK_STATES, tasks } from "../state/tasks";
import { plural, workspaceName } from "../state/wording";
import { Age, Empty, LineCounts, TopBar } from "./parts";

const PAGE = 50;
const ICONS = {
  blocked: TriangleAlert,
  failed: CircleX,
  ready: CircleCheck,
  running: LoaderCircle,
  queued: Clock,
  merged: GitMerge,
  cancelled: CircleMinus,
};

export function TaskState({ state, count }: { state: Task["state"]; count?: number }) {
  const Icon = ICONS[state];
  return (
    <span class="standing" data-result={state}>
      <Icon size={13} strokeWidth={2.25} class={state === "running" ? "spin" : ""} />
      {count?.toLocaleString("en")} {state}
    </span>
  );
}

export function TaskList() {
  const all = [...tasks.value.values()].sort((one, other) => one.created - other.created);
  return (
    <div class="pane tasks">
      <TopBar>
        <h2>Tasks</h2>
        <button type="button" class="button primary" data-acts onClick={() => openSheet("task")}>
          <Plus size={15} /> New task
        </button>
      </TopBar>
      {all.length ? (
        <div class="scroller">
          <div class="column">
            {TASK_STATES.map((state) => (
              <Section key={state} state={state} listed={all.filter((task) => task.state === state)} />
            ))}
          </div>
        </div>
      ) : (
        <Empty icon={ListTodo} title="No tasks yet">
          <p>A task is a prompt that is done while you are away, in a worktree of its own, and checked.</p>
        </Empty>
      )}
    </div>
  );
}

function Section({ state, listed }: { state: Task["state"]; listed: Task[] }) {
  const [shown, setShown] = useState(PAGE);
  if (!listed.length) return null;
  return (
    <section aria-label={state}>
      <h3>
        <TaskState state={state} count={listed.length} />
      </h3>
      <ul>
        {listed.slice(0, shown).map((task) => (
          <Row key={task.id} task={task} />
        ))}
      </ul>
      {listed.length > shown && (
        <button type="button" class="button" onClick={() => setShown(shown + 4 * PAGE)}>
          Show more ({plural(listed.length - shown, "task")} left)
        </button>
      )}
    </section>
  );
}

function Row({ task }: { task: Task }) {
  const changes = task.attempts[0]?.changes;
  const agents = task.attempts.map(({ agent }) => agent).join(", ");
  const facts = [isStale(task) && "as last known", about(task), agents, workspaceName(task.cwd, task.host)];
  return (
    <li>
      <button type="button" class="task" onClick={() => go(`tasks/${task.id}`)}>
        <b class="clipped">{called(task)}</b>
        {changes && <LineCounts {...changes} />}
        <Age since={task.since} />
        <span class="clipped title">{task.title}</span>
        <span class="clipped about">{facts.filter(Boolean).join(" · ")}</span>
      </button>
    </li>
  );
}

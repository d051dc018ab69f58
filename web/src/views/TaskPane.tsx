import { ListTodo } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Task, TaskDetails } from "../api/types";
import { epoch } from "../state/link";
import { tell } from "../state/notices";
import { about, called, isOver, isStale, tasks } from "../state/tasks";
import { shortPath } from "../state/wording";
import { Attempts } from "./Attempts";
import { Age, Empty, FormError, TopBar } from "./parts";
import { Sheet } from "./Sheet";
import { TaskState } from "./TaskList";

export function TaskPane({ id }: { id: string }) {
  const task = tasks.value.get(id);
  if (task) return <Known task={task} />;
  return (
    <div class="pane tasks">
      <TopBar above="tasks">
        <h2>Task</h2>
      </TopBar>
      <Empty icon={ListTodo} title="This task is no longer listed" />
    </div>
  );
}

function Known({ task }: { task: Task }) {
  const [details, setDetails] = useState<TaskDetails | null>(null);
  const [cancelling, setCancelling] = useState(false);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  useEffect(() => {
    const stop = new AbortController();
    // Without them, the start of the prompt is shown.
    call("tasks.show", { task: task.id }, stop.signal).then(setDetails, () => {});
    return () => stop.abort();
  }, [epoch.value, isStale(task)]);

  async function act(verb: "cancel" | "retry") {
    setCancelling(false);
    setProblem("");
    setBusy(true);
    try {
      for (const note of (await call(`tasks.${verb}`, { task: task.id })).notes) tell(note, "note");
    } catch (error) {
      setProblem((error as Error).message);
    }
    setBusy(false);
  }

  const facts = [
    isStale(task) && "as last known",
    (task.every || task.attempts.length > 1) && about(task),
    (task.host ? task.cwd : shortPath(task.cwd)) + (details ? `, from ${details.base}` : ""),
    task.after && `after ${task.after}`,
    details?.check && `check: ${details.check}`,
    details && (details.sandbox ? "in a sandbox" : "with no sandbox"),
  ];
  return (
    <div class="pane tasks">
      <TopBar above="tasks">
        <h2 class="clipped">{called(task)}</h2>
        {(task.state === "failed" || task.state === "cancelled") && (
          <button type="button" class="button" data-guard={task.id} disabled={busy} onClick={() => act("retry")}>
            Retry
          </button>
        )}
        {!isOver(task) && (
          <button type="button" class="button" data-acts disabled={busy} onClick={() => setCancelling(true)}>
            Cancel task
          </button>
        )}
      </TopBar>
      <div class="scroller">
        <div class="brief">
          <FormError text={problem} />
          <p class="about">
            <TaskState state={task.state} /> for <Age since={task.since} /> · {facts.filter(Boolean).join(" · ")}
          </p>
          <p class="asked">{details?.prompt ?? task.title}</p>
        </div>
        {!task.every && <Attempts task={task} />}
      </div>
      {cancelling && (
        <Sheet label="Cancel task" onClose={() => setCancelling(false)}>
          <h2 class="clipped">Cancel {called(task)}?</h2>
          <p>{task.every ? "It adds no more tasks." : "Its agents are stopped, and their work is kept."}</p>
          <div class="choices">
            <button type="button" class="button" onClick={() => setCancelling(false)}>
              Keep it
            </button>
            <button type="button" class="button danger" data-guard={task.id} onClick={() => act("cancel")}>
              Cancel task
            </button>
          </div>
        </Sheet>
      )}
    </div>
  );
}

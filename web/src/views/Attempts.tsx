/** A task's attempts side by side, the best first. A phone has room for a table of all, and the rest of one. */

import { GitMerge, GitPullRequest } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Attempt, Diff, Session, Task } from "../api/types";
import { select } from "../state/actions";
import { epoch } from "../state/link";
import { isPhone } from "../state/preferences";
import { sessions } from "../state/sessions";
import { isOver, isStale, timeTaken } from "../state/tasks";
import { plural } from "../state/wording";
import { ChangedFiles } from "./ChangedFiles";
import { Commenting } from "./Commenting";
import { Conflicts } from "./Conflicts";
import { Picking } from "./Picking";
import { LineCounts, Sentence } from "./parts";
import { TaskState } from "./TaskList";

export function Attempts({ task }: { task: Task }) {
  // By session, so that neither the choice nor a diff passes to another attempt when they are ranked anew.
  const keyed = task.attempts.map((attempt, index) => ({ attempt, key: attempt.session ?? `${index}` }));
  const [wanted, setWanted] = useState<string>();
  const chosen = keyed.find(({ key }) => key === wanted) ?? keyed[0];
  const oneAtATime = isPhone.value && keyed.length > 1;
  return (
    <>
      {oneAtATime && (
        <div class="ranking">
          {keyed.map(({ attempt, key }) => (
            <button key={key} type="button" aria-pressed={key === chosen?.key} onClick={() => setWanted(key)}>
              <b class="clipped">{attempt.agent}</b>
              {attempt.check ? <Check attempt={attempt} /> : <TaskState state={attempt.state} />}
              <span>{attempt.changes && <LineCounts {...attempt.changes} />}</span>
              <span>{timeTaken(attempt)}</span>
              <span>{cost(attempt)}</span>
            </button>
          ))}
        </div>
      )}
      <div class="attempts">
        {(oneAtATime && chosen ? [chosen] : keyed).map(({ attempt, key }) => (
          <Card key={key} task={task} attempt={attempt} onPick={() => setWanted(key)} />
        ))}
      </div>
    </>
  );
}

function cost({ cost_usd }: Attempt): string {
  return cost_usd === null ? "" : `$${cost_usd.toFixed(2)}`;
}

function Check({ attempt: { check } }: { attempt: Attempt }) {
  return (
    <span class="standing" data-result={check}>
      {check === "passed" ? "✓ passed" : "✗ failed"}
    </span>
  );
}

function Figures({ attempt }: { attempt: Attempt }) {
  const { changes } = attempt;
  const size = changes?.files ? (
    <>
      <LineCounts {...changes} /> {changes.added + changes.removed > 0 && "in"} {plural(changes.files, "file")}
    </>
  ) : (
    changes && "none"
  );
  const figures = {
    Check: attempt.check && <Check attempt={attempt} />,
    Changes: size,
    Time: timeTaken(attempt),
    Cost: cost(attempt),
  };
  return (
    <dl>
      {Object.entries(figures).map(([label, figure]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{figure || "–"}</dd>
        </div>
      ))}
    </dl>
  );
}

/** While `frozen` it is not read again: only what was shown is picked. */
function useDiff(task: Task, attempt: Attempt, session: Session | undefined, frozen: boolean): Diff | string | null {
  const [diff, setDiff] = useState<Diff | string | null>(null);
  // A layout effect, so that an answer on its way is dropped in the same instant that a dialog opens.
  useLayoutEffect(() => {
    if (frozen || !session) return;
    const stop = new AbortController();
    call("sessions.diff", { session: session.id, format: "none" }, stop.signal).then(
      (found) => stop.signal.aborted || setDiff(found),
      (error) => stop.signal.aborted || setDiff(error.message),
    );
    return () => stop.abort();
  }, [session?.id, attempt.state, JSON.stringify(session?.changes), epoch.value, isStale(task), frozen]);
  return session ? diff : null;
}

function Card({ task, attempt, onPick }: { task: Task; attempt: Attempt; onPick: () => void }) {
  const known = sessions.value.get(attempt.session ?? "");
  const session = known && (known.unmerged || !known.closed) ? known : undefined;
  const [picking, setPicking] = useState<"merge" | "pull request" | null>(null);
  const found = useDiff(task, attempt, session, Boolean(picking));
  const diff = typeof found === "string" ? null : found;
  const canPick = !isOver(task) && (attempt.state === "ready" || attempt.state === "failed");
  const pick = (how: typeof picking) => ({
    disabled: !diff?.files.length,
    "data-guard": diff?.range,
    onClick: () => {
      onPick();
      setPicking(how);
    },
  });
  return (
    <article class="attempt" aria-label={attempt.agent}>
      <header>
        <h3 class="clipped">{attempt.agent}</h3>
        <TaskState state={attempt.state} />
      </header>
      <Figures attempt={attempt} />
      <div class="said">
        {attempt.reason && (
          <p class={attempt.state === "failed" ? "complaint" : "about"}>
            <Sentence text={attempt.reason} />
          </p>
        )}
        {attempt.reply && <blockquote>{attempt.reply}</blockquote>}
      </div>
      <div class="choices">
        {known && (
          <button
            type="button"
            class={`button${attempt.state === "blocked" ? " primary" : ""}`}
            onClick={() => select(known)}
          >
            Session
          </button>
        )}
        {session && canPick && (
          <>
            <button type="button" class="button" aria-label="PR: pull request" {...pick("pull request")}>
              <GitPullRequest size={15} /> PR
            </button>
            <button type="button" class={`button${attempt.state === "ready" ? " primary" : ""}`} {...pick("merge")}>
              <GitMerge size={15} /> Merge
            </button>
          </>
        )}
      </div>
      <div class="changes">
        {typeof found === "string" && (
          <p class="complaint">
            <Sentence text={found} />
          </p>
        )}
        {session && diff && (
          <>
            <Conflicts
              conflicts={diff.conflicts.length ? [{ session: null, files: diff.conflicts }] : []}
              base={diff.base}
            />
            <ChangedFiles session={session} diff={diff} turn={null} clashing={new Set(diff.conflicts)} />
            <Commenting session={session} />
          </>
        )}
      </div>
      {picking && known && diff && (
        <Picking
          task={task}
          attempt={attempt}
          session={known}
          diff={diff}
          how={picking}
          onDone={() => setPicking(null)}
        />
      )}
    </article>
  );
}

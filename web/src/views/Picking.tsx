import { call, Refusal } from "../api/http";
import type { Attempt, Diff, Session, Task } from "../api/types";
import { tell } from "../state/notices";
import { useShipping } from "../state/shipping";
import { plural } from "../state/wording";
import { asksAboutCheck } from "../state/work";
import { Choices, LookAgain } from "./Choices";
import { FormError, submitting } from "./parts";
import { Sheet } from "./Sheet";

interface Props {
  task: Task;
  attempt: Attempt;
  session: Session;
  diff: Diff;
  how: "merge" | "pull request";
  onDone: () => void;
}

export function Picking({ task, attempt, session, diff, how, onDone }: Props) {
  const { busy: picking, problem, outdated, ship } = useShipping(session, diff);
  const [merges, others] = [how === "merge", task.attempts.length - 1];

  async function pick() {
    try {
      const params = { task: task.id, session: session.id, pull_request: !merges, reviewed: diff.range };
      const { notes } = await call("tasks.pick", params);
      tell(notes.join("; "), "note");
      onDone();
    } catch (error) {
      // If that fails too, the refusal still says why.
      if (error instanceof Refusal && error.code === "forbidden")
        await asksAboutCheck(session, () => ship(pick)).catch(() => {});
      throw error;
    }
  }

  return (
    <Sheet label="Pick" onClose={onDone}>
      <form class="fields" onSubmit={submitting(() => ship(pick))}>
        <h2 class="clipped">{merges ? `Merge ${session.name}?` : `Open a pull request for ${session.name}?`}</h2>
        {attempt.state === "failed" && (
          <p>
            <b>This attempt has failed.</b>
          </p>
        )}
        <p>
          {merges
            ? `This merges ${plural(diff.files.length, "changed file")} into ${diff.base}.`
            : `This pushes ${diff.branch}, with ${plural(diff.files.length, "changed file")}, to be merged into ${diff.base}.`}
          {others > 0 && ` It discards ${plural(others, "other attempt")}. For 14 days, History brings one back.`}
        </p>
        <FormError text={problem} />
        {outdated ? (
          <LookAgain onDone={onDone} />
        ) : (
          <Choices onCancel={onDone} guard={diff.range} disabled={picking} autofocus>
            {merges ? (picking ? "Merging…" : "Merge") : picking ? "Pushing…" : "Push"}
          </Choices>
        )}
      </form>
    </Sheet>
  );
}

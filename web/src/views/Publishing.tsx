import { call } from "../api/http";
import type { Diff, Session } from "../api/types";
import { tell } from "../state/notices";
import { commitMessageOf, editCommitMessages, useShipping } from "../state/shipping";
import { plural } from "../state/wording";
import { isOpen } from "../state/work";
import { Choices, LookAgain } from "./Choices";
import { FormError, submitting } from "./parts";
import { Sheet } from "./Sheet";

export function Publishing({ session, diff, onDone }: { session: Session; diff: Diff; onDone: () => void }) {
  const { busy: pushing, problem, outdated, ship } = useShipping(session, diff);
  const message = commitMessageOf(session);
  const known = session.pull_request && isOpen(session.pull_request) ? session.pull_request : null;

  async function publish() {
    const params = { commit: diff.uncommitted > 0, message: message.value.trim() || null, reviewed: diff.range };
    const { pull_request: pull, created, pushed } = await call("sessions.publish", { session: session.id, ...params });
    tell(`${created ? "Opened" : pushed ? "Updated" : "Nothing is new for"} pull request #${pull.number}.`);
    editCommitMessages({ [session.id]: undefined });
    onDone();
  }

  return (
    <Sheet label="Pull request" onClose={onDone}>
      <form class="fields" onSubmit={submitting(() => ship(publish))}>
        <h2 class="clipped">{known ? `Update pull request #${known.number}` : "Open a pull request"}</h2>
        <p>
          This pushes {diff.branch}, to be merged into {diff.base}.
          {diff.uncommitted > 0 && ` It first commits ${plural(diff.uncommitted, "file")}.`}
        </p>
        <label>
          {known ? "Commit message" : "Title, and then a description"}
          <textarea rows={3} placeholder="Optional" {...message} />
        </label>
        <FormError text={problem} />
        {outdated ? (
          <LookAgain onDone={onDone} />
        ) : (
          <Choices onCancel={onDone} guard={diff.range} disabled={pushing}>
            {pushing ? "Pushing…" : "Push"}
          </Choices>
        )}
      </form>
    </Sheet>
  );
}

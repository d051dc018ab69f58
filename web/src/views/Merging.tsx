import { useState } from "preact/hooks";
import { call } from "../api/http";
import type { Diff, Session } from "../api/types";
import { tell } from "../state/notices";
import { commitMessageOf, editCommitMessages, useShipping } from "../state/shipping";
import { plural } from "../state/wording";
import { asksAboutCheck } from "../state/work";
import { Choices, LookAgain } from "./Choices";
import { FormError } from "./parts";
import { Sheet } from "./Sheet";

export function Merging({ session, diff, onDone }: { session: Session; diff: Diff; onDone: () => void }) {
  const { busy: merging, problem, outdated, ship } = useShipping(session, diff);
  const [warned, setWarned] = useState(false);
  const [offeredTrust, setOfferedTrust] = useState(false);

  async function merge(fields: HTMLFormElement) {
    const form = new FormData(fields);
    const into = String(form.get("into")).trim();
    // Only once: what the person declines to trust may be another command than the check.
    if (form.has("check") && !offeredTrust && (await asksAboutCheck(session, () => fields.requestSubmit()))) {
      setOfferedTrust(true);
      return;
    }
    const asks = form.has("close") && !warned;
    const atStake = asks && (await call("sessions.show", { session: session.id })).at_stake;
    if (atStake) {
      setWarned(true);
      throw new Error(`${atStake}. Press Merge again to close it all the same.`);
    }
    const merged = await call("sessions.merge", {
      session: session.id,
      commit: diff.uncommitted > 0,
      check: form.has("check"),
      squash: form.has("squash"),
      close: form.has("close"),
      message: String(form.get("message")).trim() || null,
      into: into === diff.base ? null : into,
      reviewed: diff.range,
    });
    tell(merged.commit ? `Merged ${session.name} into ${merged.into}.` : `Nothing to merge into ${merged.into}.`);
    for (const note of merged.notes) tell(note, "note");
    editCommitMessages({ [session.id]: undefined });
    onDone();
  }

  return (
    <Sheet label="Merge" onClose={onDone}>
      <form
        class="fields"
        onSubmit={(event) => {
          event.preventDefault();
          void ship(() => merge(event.currentTarget));
        }}
      >
        <h2 class="clipped">Merge {session.name}</h2>
        <p>
          {plural(diff.files.length, "file")} changed.
          {diff.uncommitted > 0 && ` The uncommitted work in ${plural(diff.uncommitted, "file")} is committed first.`}
        </p>
        <label>
          Into
          <input name="into" defaultValue={diff.base} required autocapitalize="off" spellcheck={false} />
        </label>
        <label>
          Commit message
          <textarea name="message" rows={2} placeholder="Optional" {...commitMessageOf(session)} />
        </label>
        <label class="tick">
          <input type="checkbox" name="check" defaultChecked /> Run the check, if there is one, on the merged result
          first
        </label>
        <label class="tick">
          <input type="checkbox" name="squash" /> Squash into one commit
        </label>
        {session.mode !== "observed" && (
          <label class="tick">
            <input type="checkbox" name="close" /> Then close the session and remove its worktree
          </label>
        )}
        <FormError text={problem} />
        {outdated ? (
          <LookAgain onDone={onDone} />
        ) : (
          <Choices onCancel={onDone} guard={diff.range} disabled={merging} autofocus>
            {merging ? "Merging…" : "Merge"}
          </Choices>
        )}
      </form>
    </Sheet>
  );
}

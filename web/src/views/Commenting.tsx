import { MessageSquarePlus } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Session } from "../api/types";
import { origin } from "../state/actions";
import { comments, dropComment, sendComment, writeComment } from "../state/comments";
import { attempt, tell } from "../state/notices";
import { placeOfLine } from "../state/patch";
import { escaped } from "../state/wording";
import { Choices } from "./Choices";
import { submitting } from "./parts";

/** Under the files and not among them, so that they can follow the agent's work while it is written. */
export function Commenting({ session }: { session: Session }) {
  const comment = comments.value[session.id];
  const [sending, setSending] = useState(false);
  if (!comment) return null;
  const isEmpty = !comment.text.trim();

  async function send() {
    if (!comment || isEmpty || sending) return;
    setSending(true);
    if (await attempt(sendComment(session.id, comment, origin()))) tell(`Sent to ${session.name}.`);
    setSending(false);
  }

  return (
    <form class="comment" onSubmit={submitting(send)}>
      <p class="clipped">
        <b>{escaped(placeOfLine(comment.path, comment.line))}</b>{" "}
        <code>{escaped(comment.line.text.slice(0, 500))}</code>
      </p>
      <textarea
        id={`comment-${session.id}`}
        rows={2}
        aria-label="Comment"
        placeholder={`Tell ${session.agent} what to change here`}
        value={comment.text}
        onInput={(event) => writeComment(session.id, event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void send();
          if (event.key === "Escape" && isEmpty) dropComment(session.id);
        }}
      />
      <Choices onCancel={() => dropComment(session.id)} disabled={sending || isEmpty}>
        <MessageSquarePlus size={15} /> Send comment
      </Choices>
    </form>
  );
}

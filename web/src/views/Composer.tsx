import { ArrowUp, LoaderCircle, Paperclip, Square, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { upload } from "../api/http";
import type { Session } from "../api/types";
import { origin } from "../state/actions";
import type { ConversationState } from "../state/conversation";
import { draftOf, edit } from "../state/draft";
import { interrupt } from "../state/keys";
import { attempt } from "../state/notices";
import { send, unconfirmed } from "../state/outbox";
import { finding } from "../state/place";
import { isPhone } from "../state/preferences";
import { lastName } from "../state/wording";
import { IconButton, submitting } from "./parts";
import { Queue } from "./Queue";

/** `leads`: no terminal is shown, so it takes the focus. */
export function Composer(props: { session: Session; conversation: ConversationState; leads: boolean }) {
  const { session, conversation, leads } = props;
  const draft = draftOf(session.id);
  const { text, files, returned } = draft.value;
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [uploading, setUploading] = useState(0);
  const sending = unconfirmed(session.id).length > 0;
  const ready = Boolean(text.trim() || files.length) && !uploading;

  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "0";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);
  useEffect(() => {
    if (leads && !isPhone.peek() && !document.activeElement?.matches("input")) box.current?.focus();
  }, [leads, finding.value]);

  function submit() {
    if (!ready) return;
    send(session.id, origin());
    conversation.place.value = null;
  }

  function attach(event: Event, given: FileList | null | undefined) {
    if (given?.length) event.preventDefault();
    for (const file of given ?? []) {
      setUploading((count) => count + 1);
      void attempt(upload(file, session.id)).then((path) => {
        if (path) edit(session.id, { files: [...draft.value.files, path] });
        setUploading((count) => count - 1);
      });
    }
  }

  function onKeyDown(event: KeyboardEvent) {
    // Safari ends a composition before the Enter that confirms it, and marks that key only by this code.
    const composing = event.isComposing || event.keyCode === 229;
    const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || isPhone.peek());
    if (event.key !== "Enter" || composing || !sends) return;
    event.preventDefault();
    submit();
  }

  return (
    <form
      class={`composer${leads ? " leads" : ""}`}
      onSubmit={submitting(submit)}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      <Queue session={session.id} queued={conversation.queued.value} />
      {returned && (
        <p class="returned" role="alert">
          {returned.why}
        </p>
      )}
      <div class="box">
        {(files.length > 0 || uploading > 0) && (
          <div class="files">
            {files.map((path) => (
              <span key={path} class="chip">
                <span class="clipped">{lastName(path)}</span>
                <IconButton
                  icon={X}
                  label={`Remove ${lastName(path)}`}
                  guard={path}
                  onClick={() => edit(session.id, { files: files.filter((other) => other !== path) })}
                />
              </span>
            ))}
            {uploading > 0 && <LoaderCircle size={15} class="spin" aria-label="Uploading" />}
          </div>
        )}
        <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event, event.currentTarget.files);
            event.currentTarget.value = "";
          }}
        />
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder={session.state === "working" ? "Queue a message" : `Message ${session.agent}`}
          autocapitalize={leads ? "sentences" : "off"}
          value={text}
          onInput={(event) => edit(session.id, { text: event.currentTarget.value })}
          onKeyDown={onKeyDown}
          onPaste={(event) => attach(event, event.clipboardData?.files)}
        />
        {session.state === "working" && (
          <IconButton icon={Square} label="Interrupt" guard={session.turn ?? ""} onClick={() => interrupt(session)} />
        )}
        <button type="submit" class="icon-button send" aria-label="Send" disabled={!ready}>
          {sending && !ready ? <LoaderCircle size={16} class="spin" /> : <ArrowUp size={16} strokeWidth={2.5} />}
        </button>
      </div>
    </form>
  );
}

import { ArrowUp, Clock, LoaderCircle, Paperclip, Square, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, upload } from "../api/http";
import type { Session, Turn } from "../api/types";
import { origin } from "../state/actions";
import { draftOf, edit } from "../state/draft";
import { interrupt } from "../state/keys";
import { attempt } from "../state/notices";
import { isPhone } from "../state/preferences";
import { lastName } from "../state/wording";
import { IconButton, submitting } from "./parts";

/** `leads`: no terminal is shown, so it takes the focus. */
export function Composer({ session, queued, leads }: { session: Session; queued: Turn[]; leads: boolean }) {
  const draft = draftOf(session.id);
  const { text, files } = draft.value;
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [uploading, setUploading] = useState(0);
  const [sending, setSending] = useState(false);
  const ready = Boolean(text.trim() || files.length) && !uploading && !sending;

  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "0";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);
  useEffect(() => {
    if (leads && !isPhone.peek() && !document.activeElement?.matches("input")) box.current?.focus();
  }, [leads]);

  async function send() {
    if (!ready) return;
    const sent = draft.value;
    const message = [sent.text, ...sent.files].filter(Boolean).join("\n");
    setSending(true);
    const turn = await attempt(
      call("turns.send", { session: session.id, text: message, key: sent.key, origin: origin() }),
    );
    setSending(false);
    if (!turn) return;
    // What was typed meanwhile is the start of the next message.
    const { text, files } = draft.value;
    edit(session.id, {
      text: text.startsWith(sent.text) ? text.slice(sent.text.length) : text,
      files: files.filter((path) => !sent.files.includes(path)),
    });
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
    void send();
  }

  return (
    <form
      class={`composer${leads ? " leads" : ""}`}
      onSubmit={submitting(send)}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      <div class="queue">
        {queued.map((turn) => (
          <Queued key={turn.id} turn={turn} />
        ))}
      </div>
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
          <ArrowUp size={16} strokeWidth={2.5} />
        </button>
      </div>
    </form>
  );
}

function Queued({ turn }: { turn: Turn }) {
  return (
    <div class="queued">
      <Clock size={14} />
      <b class="clipped">{turn.prompt}</b>
      <span class="clipped">{turn.waiting && `waits: ${turn.waiting}`}</span>
      <IconButton
        icon={X}
        label="Cancel this message"
        guard={turn.id}
        onClick={() => attempt(call("turns.cancel", { turn: turn.id }))}
      />
    </div>
  );
}

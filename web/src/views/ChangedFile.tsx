import { signal } from "@preact/signals";
import { ChevronRight, MessageSquarePlus, TriangleAlert } from "lucide-preact";
import { Fragment } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { call, randomKey } from "../api/http";
import type { FileChange, Session } from "../api/types";
import { origin } from "../state/actions";
import { attempt, tell } from "../state/notices";
import { commentOn, type Line, linesOf } from "../state/patch";
import { agentOf } from "../state/sessions";
import { escaped, plural } from "../state/wording";
import { LineCounts, Sentence, submitting } from "./parts";

const MOST_LINES = 3000;
const MOST_BYTES = 400 << 10;
const SIGNS: Record<string, string> = { added: "+", removed: "−" };
const OPAQUE = {
  binary: "A binary file.",
  large: "A very large file.",
  repository: "A git repository of its own.",
};

/** The line that a comment is being written on. */
export interface Comment {
  path: string;
  index: number;
}

/** It follows the box to another line, so that a stray tap loses nothing. */
const unsent = signal("");

interface Props {
  session: Session;
  range: string;
  turn: number | null;
  file: FileChange;
  openAtFirst: boolean;
  clashes: boolean;
  comment: Comment | null;
  onComment: (comment: Comment | null) => void;
}

export function ChangedFile(props: Props) {
  const { file } = props;
  const [chosen, setChosen] = useState<boolean | null>(null);
  const open = chosen ?? props.openAtFirst;
  const cut = file.path.lastIndexOf("/") + 1;
  return (
    <section class="file" aria-label={file.path}>
      <button
        type="button"
        aria-expanded={open}
        onClick={() => {
          setChosen(!open);
          if (props.comment) props.onComment(null);
        }}
      >
        <ChevronRight size={15} class="chevron" />
        <span class="path">
          <span class="about">{escaped((file.old_path ? `${file.old_path} → ` : "") + file.path.slice(0, cut))}</span>
          {escaped(file.path.slice(cut))}
        </span>
        {props.clashes && <TriangleAlert size={14} class="clash" aria-label="conflicts" />}
        {file.status !== "modified" && <span class="tag">{file.status}</span>}
        {file.opaque ? <span class="tag">{file.opaque}</span> : <LineCounts {...file} />}
      </button>
      {open && <Patch {...props} />}
    </section>
  );
}

function Patch({ session, range, turn, file, comment, onComment }: Props) {
  const [patch, setPatch] = useState<Line[] | string>("Loading…");
  const changed = file.added + file.removed;
  const tooLarge = `Too large to show here: ${plural(changed, "changed line")}. \`byre diff\` shows it.`;
  const summary = file.opaque ? OPAQUE[file.opaque] : changed > MOST_LINES ? tooLarge : null;
  useEffect(() => {
    if (summary) return;
    const stop = new AbortController();
    const paths = [file.path, ...(file.old_path ? [file.old_path] : [])];
    call("sessions.diff", { session: session.id, range, turn, paths, limit: MOST_BYTES }, stop.signal).then(
      ({ text, truncated }) => setPatch(truncated ? tooLarge : linesOf(text)),
      (error) => stop.signal.aborted || setPatch(error.message),
    );
    return () => stop.abort();
  }, [range, summary]);

  const lines = summary ?? (patch.length ? patch : "No lines have changed.");
  if (typeof lines === "string")
    return (
      <p class="summary">
        <Sentence text={lines} />
      </p>
    );
  // A shell would run a comment as a command.
  const listens = agentOf(session)?.plain === false;
  return (
    <div class="lines">
      {lines.map((line, index) => (
        <Fragment key={index}>
          <Row line={line} onPick={listens ? () => onComment({ path: file.path, index }) : undefined} />
          {comment?.index === index && (
            <Commenting session={session} path={file.path} line={line} onDone={() => onComment(null)} />
          )}
        </Fragment>
      ))}
    </div>
  );
}

function Row({ line, onPick }: { line: Line; onPick?: () => void }) {
  const { kind, before, after } = line;
  if (kind === "hunk" || kind === "remark") return <div class={`line ${kind}`}>{escaped(line.text)}</div>;
  const label = after ? `Comment on line ${after}` : `Comment on removed line ${before}`;
  return (
    <div class={`line ${kind}`}>
      <button type="button" class="gutter" aria-label={label} disabled={!onPick} onClick={onPick}>
        <span class={after ? "old" : "old only"}>{before}</span>
        <span class={after ? "new" : "new none"}>{after}</span>
        <span class="sign">{SIGNS[kind]}</span>
        {onPick && <span class="invite" />}
      </button>
      <code>{escaped(line.text)}</code>
    </div>
  );
}

function Commenting(props: { session: Session; path: string; line: Line; onDone: () => void }) {
  const text = unsent.value;
  const done = () => {
    unsent.value = "";
    props.onDone();
  };
  const [sending, setSending] = useState(false);
  const key = useMemo(randomKey, [text]);
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => box.current?.focus(), []);

  async function send() {
    if (!text.trim() || sending) return;
    setSending(true);
    const message = commentOn(props.path, props.line, text);
    const turn = await attempt(call("turns.send", { session: props.session.id, text: message, key, origin: origin() }));
    setSending(false);
    if (!turn) return;
    tell(`Sent to ${props.session.name}.`);
    done();
  }

  return (
    <form class="comment" onSubmit={submitting(send)}>
      <textarea
        ref={box}
        rows={2}
        aria-label="Comment"
        placeholder={`Tell ${props.session.agent} what to change here`}
        value={text}
        onInput={(event) => {
          unsent.value = event.currentTarget.value;
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void send();
          if (event.key === "Escape" && !text) props.onDone();
        }}
      />
      <div class="choices">
        <button type="button" class="button" onClick={done}>
          Cancel
        </button>
        <button type="submit" class="button primary" disabled={sending || !text.trim()}>
          <MessageSquarePlus size={15} /> Send comment
        </button>
      </div>
    </form>
  );
}

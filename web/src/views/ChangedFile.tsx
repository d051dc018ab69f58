import { useComputed } from "@preact/signals";
import { ChevronRight, TriangleAlert } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { FileChange, Session } from "../api/types";
import { comments, pickLine } from "../state/comments";
import { isSameLine, type Line, linesOf, patchOf } from "../state/patch";
import { agentOf, viewOnly } from "../state/sessions";
import { escaped, plural } from "../state/wording";
import { LineCounts, Sentence } from "./parts";

const MOST_LINES = 3000;
const MOST_BYTES = 400 << 10;
const SIGNS: Record<string, string> = { added: "+", removed: "−" };
const OPAQUE = {
  binary: "A binary file.",
  large: "A very large file.",
  repository: "A git repository of its own.",
};

interface Props {
  session: Session;
  range: string;
  turn: number | null;
  file: FileChange;
  openAtFirst: boolean;
  clashes: boolean;
}

export function ChangedFile(props: Props) {
  const { file } = props;
  const [chosen, setChosen] = useState<boolean | null>(null);
  const open = chosen ?? props.openAtFirst;
  const cut = file.path.lastIndexOf("/") + 1;
  return (
    <section class="file" aria-label={file.path}>
      <button type="button" aria-expanded={open} onClick={() => setChosen(!open)}>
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

function Patch({ session, range, turn, file }: Props) {
  const [patch, setPatch] = useState<Line[] | string>("Loading…");
  // Computed, so that typing the comment draws no patch again.
  const picked = useComputed(() => {
    const comment = comments.value[session.id];
    return comment?.path === file.path ? comment.line : undefined;
  }).value;
  const changed = file.added + file.removed;
  const tooLarge = `Too large to show here: ${plural(changed, "changed line")}. \`byre diff\` shows it.`;
  const summary = file.opaque ? OPAQUE[file.opaque] : changed > MOST_LINES ? tooLarge : null;
  useEffect(() => {
    if (summary) return;
    const stop = new AbortController();
    const paths = [file.path, ...(file.old_path ? [file.old_path] : [])];
    call("sessions.diff", { session: session.id, range, turn, paths, limit: MOST_BYTES }, stop.signal).then(
      (diff) => {
        const own = patchOf(file.path, diff); // Only whole files are left off the end.
        setPatch(diff.truncated && !own ? tooLarge : linesOf(own));
      },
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
  const listens = agentOf(session)?.plain === false && !viewOnly.value;
  const pick = (line: Line) => {
    pickLine(session.id, file.path, line);
    setTimeout(() => document.getElementById(`comment-${session.id}`)?.focus());
  };
  return (
    <div class="lines">
      {lines.map((line, index) => (
        <Row
          key={index}
          line={line}
          isPicked={picked !== undefined && isSameLine(line, picked)}
          onPick={listens ? () => pick(line) : undefined}
        />
      ))}
    </div>
  );
}

function Row({ line, isPicked, onPick }: { line: Line; isPicked: boolean; onPick?: () => void }) {
  const { kind, before, after } = line;
  if (kind === "hunk" || kind === "remark") return <div class={`line ${kind}`}>{escaped(line.text)}</div>;
  const label = after ? `Comment on line ${after}` : `Comment on removed line ${before}`;
  return (
    <div class={`line ${kind}${isPicked ? " picked" : ""}`}>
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

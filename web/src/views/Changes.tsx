import {
  ArrowRight,
  FileDiff,
  GitBranch,
  GitMerge,
  GitPullRequest,
  ListChecks,
  LoaderCircle,
  RefreshCw,
  TriangleAlert,
} from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Diff, Session } from "../api/types";
import { epoch } from "../state/link";
import { plural } from "../state/wording";
import { check, conflictsOf } from "../state/work";
import { ChangedFiles } from "./ChangedFiles";
import { Commenting } from "./Commenting";
import { Conflicts } from "./Conflicts";
import { Merging } from "./Merging";
import { Publishing } from "./Publishing";
import { Empty, IconButton, LineCounts, Sentence } from "./parts";
import { Standing } from "./Standing";
import { TurnList } from "./TurnList";

/** A session's work against its base, file by file. */
export function Changes({ session }: { session: Session }) {
  const [diff, setDiff] = useState<(Diff & { turn: number | null }) | null>(null);
  const [problem, setProblem] = useState("");
  const [asked, setAsked] = useState(0);
  const [shipping, setShipping] = useState<"merge" | "publish" | null>(null);
  const [turn, setTurn] = useState<number | null>(null);
  const work = JSON.stringify([session.changes, session.branch, session.conflicts]);
  const reload = () => setAsked((count) => count + 1);

  // A layout effect, so that an answer on its way is dropped in the same instant that a dialog opens.
  useLayoutEffect(() => {
    if (shipping) return; // Only what was shown may be merged.
    const stop = new AbortController();
    call("sessions.diff", { session: session.id, format: "none", turn }, stop.signal).then(
      (found) => {
        if (stop.signal.aborted) return;
        setDiff({ ...found, turn });
        setProblem("");
      },
      (error) => stop.signal.aborted || setProblem(error.message),
    );
    return () => stop.abort();
  }, [asked, session.state, work, epoch.value, shipping, turn]);

  if (problem) {
    return (
      <Empty icon={TriangleAlert} title="The changes cannot be shown">
        <p>
          <Sentence text={problem} />
        </p>
        <button type="button" class="button" onClick={() => (turn ? setTurn(null) : reload())}>
          {turn ? "Show all of its work" : "Try again"}
        </button>
      </Empty>
    );
  }
  if (!diff) return <Empty icon={LoaderCircle} title="Reading the changes" />;
  const { files } = diff;
  const sum = (key: "added" | "removed") => files.reduce((total, file) => total + file[key], 0);
  const conflicts = conflictsOf(session, diff.turn ? null : diff);
  const clashing = new Set(conflicts.flatMap((conflict) => conflict.files));
  return (
    <>
      <div class="review-bar">
        <div class="route">
          <GitBranch size={14} />
          <span class="clipped">{diff.turn ? `Turn ${diff.turn}` : (diff.branch ?? "detached HEAD")}</span>
          {diff.mergeable && <ArrowRight size={13} aria-label="into" />}
          {diff.mergeable && <span class="clipped">{diff.base}</span>}
        </div>
        <span class="about clipped">
          {plural(files.length, "file")} <LineCounts added={sum("added")} removed={sum("removed")} />
          {diff.uncommitted > 0 && ` · ${diff.uncommitted} uncommitted`}
        </span>
        <IconButton icon={RefreshCw} label="Read the changes again" onClick={reload} />
        {!diff.turn && (
          <button
            type="button"
            class="button"
            data-acts
            disabled={session.check === "running"}
            onClick={() => check(session)}
          >
            <ListChecks size={15} /> Check
          </button>
        )}
        {diff.mergeable && (
          <button
            type="button"
            class="button"
            aria-label="PR: pull request"
            data-acts
            disabled={!files.length}
            onClick={() => setShipping("publish")}
          >
            <GitPullRequest size={15} /> PR
          </button>
        )}
        {diff.mergeable && (
          <button
            type="button"
            class="button primary"
            data-guard={diff.range}
            disabled={!files.length}
            onClick={() => setShipping("merge")}
          >
            <GitMerge size={15} /> Merge
          </button>
        )}
      </div>
      <TurnList session={session} shown={turn} onShow={setTurn} onChanged={reload} />
      {!diff.turn && <Standing session={session} />}
      {diff.notes.map((note) => (
        <div key={note} class="trouble conflict">
          <span>
            <Sentence text={`${note}.`} />
          </span>
        </div>
      ))}
      <Conflicts conflicts={conflicts} base={diff.turn ? session.base : diff.base} />
      {files.length ? (
        <div class="scroller changes">
          <ChangedFiles session={session} diff={diff} turn={diff.turn} clashing={clashing} />
        </div>
      ) : (
        <Empty icon={FileDiff} title="No changes">
          <p>
            {diff.mergeable
              ? `There is nothing here that ${diff.base} lacks.`
              : diff.turn
                ? "That turn changed no file."
                : "Nothing is uncommitted."}
          </p>
        </Empty>
      )}
      <Commenting session={session} />
      {shipping === "merge" && <Merging session={session} diff={diff} onDone={() => setShipping(null)} />}
      {shipping === "publish" && <Publishing session={session} diff={diff} onDone={() => setShipping(null)} />}
    </>
  );
}

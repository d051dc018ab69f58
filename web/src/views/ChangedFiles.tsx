import { useMemo, useState } from "preact/hooks";
import type { Diff, FileChange, Session } from "../api/types";
import { plural } from "../state/wording";
import { ChangedFile } from "./ChangedFile";

const PAGE = 200;
const OPEN_FILES = 12;
const OPEN_LINES = 600;

/** The first few small ones. The rest cost nothing until they are opened. */
function openAtFirst(files: FileChange[]): Set<string> {
  let room = OPEN_LINES;
  const fits = ({ added, removed }: FileChange) => {
    if (added + removed > room) return false;
    room -= added + removed;
    return true;
  };
  return new Set(
    files
      .slice(0, OPEN_FILES)
      .filter(fits)
      .map(({ path }) => path),
  );
}

interface Props {
  session: Session;
  diff: Diff;
  turn: number | null;
  clashing: ReadonlySet<string>;
}

export function ChangedFiles({ session, diff, turn, clashing }: Props) {
  const { files } = diff;
  const [shown, setShown] = useState(PAGE);
  const open = useMemo(() => openAtFirst(files), [files]);
  return (
    <>
      {files.slice(0, shown).map((file) => (
        <ChangedFile
          key={`${session.id} ${turn} ${file.path}`}
          turn={turn}
          session={session}
          range={diff.range}
          file={file}
          openAtFirst={open.has(file.path)}
          clashes={clashing.has(file.path)}
        />
      ))}
      {files.length > shown && (
        <button type="button" class="button" onClick={() => setShown(shown + PAGE)}>
          Show more ({plural(files.length - shown, "file")} left)
        </button>
      )}
    </>
  );
}

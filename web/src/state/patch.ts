/** One file's patch, as lines with their numbers. */

export interface Line {
  kind: "hunk" | "added" | "removed" | "same" | "remark";
  text: string;
  /** Its number before the change, and after. */
  before?: number;
  after?: number;
}

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;

export function linesOf(patch: string): Line[] {
  const lines: Line[] = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const row of patch.replace(/\n$/, "").split("\n")) {
    const [hunk, text] = [
      HUNK.exec(row),
      row
        .slice(1)
        .replace(/\r$/, "")
        .replace(/^\ufeff/, ""),
    ];
    if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ kind: "hunk", text: row });
    } else if (row.startsWith("diff --git ")) inHunk = false;
    else if (!inHunk) {
      if (/^(old|new) mode /.test(row)) lines.push({ kind: "remark", text: row });
    } else if (row.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (row.startsWith("-")) lines.push({ kind: "removed", text, before: before++ });
    else if (row.startsWith("\\")) lines.push({ kind: "remark", text: text.trim() });
    else lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}

/** The message that tells an agent which line a comment is about. */
export function commentOn(path: string, line: Line, comment: string): string {
  const quoted = line.text.replace(/(?!\t)\p{Cc}/gu, "").slice(0, 500);
  return `Review comment on ${placeOfLine(path, line)}\n\n> ${quoted}\n\n${comment.trim()}`;
}

/** git takes a path as a folder too, so the answer about one file may hold others: a patch each, in their order. */
export function patchOf(path: string, { text, files }: { text: string; files: { path: string }[] }): string {
  if (files.length < 2) return text;
  const patches = new Map<string, string>(); // By header. A file that became a link has the same one twice.
  for (const patch of text.split(/(?<=\n)(?=diff --git )/)) {
    const header = patch.slice(0, patch.indexOf("\n"));
    patches.set(header, (patches.get(header) ?? "") + patch);
  }
  return [...patches.values()][files.findIndex((file) => file.path === path)] ?? "";
}

export function isSameLine(one: Line, other: Line): boolean {
  return (
    one.kind === other.kind && one.text === other.text && (one.after ?? one.before) === (other.after ?? other.before)
  );
}

export function placeOfLine(path: string, line: Line): string {
  return line.after ? `${path}:${line.after}` : `${path}, the removed line ${line.before}`;
}

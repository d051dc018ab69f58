import { expect, test } from "vitest";
import { commentOn, linesOf, patchOf } from "../src/state/patch";

const PATCH =
  "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -3,2 +3,2 @@\n same\r\n-old\n+new\n\\ No newline at end of file\n";

test("lines are numbered before and after the change", () => {
  expect(linesOf(PATCH).slice(1)).toEqual([
    { kind: "same", text: "same", before: 3, after: 3 },
    { kind: "removed", text: "old", before: 4 },
    { kind: "added", text: "new", after: 4 },
    { kind: "remark", text: "No newline at end of file" },
  ]);
});

test("a comment quotes its line without control characters", () => {
  const line = { kind: "removed", text: "a\u001b[2Jb", before: 4 } as const;
  expect(commentOn("f", line, " why? ")).toBe("Review comment on f, the removed line 4\n\n> a[2Jb\n\nwhy?");
});

test("a file that a folder has replaced gets its own patch alone", () => {
  const [link, inner] = [PATCH + PATCH, "diff --git a/f/g b/f/g\n@@ -0,0 +1 @@\n+x\rdiff --git a b\n"];
  const diff = { text: link + inner, files: [{ path: "f" }, { path: "f/g" }] };
  expect([patchOf("f", diff), patchOf("f/g", diff)]).toEqual([link, inner]);
  expect(patchOf("f/g", { ...diff, text: link })).toBe("");
});

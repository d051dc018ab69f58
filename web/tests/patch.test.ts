import { expect, test } from "vitest";
import { commentOn, linesOf } from "../src/state/patch";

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

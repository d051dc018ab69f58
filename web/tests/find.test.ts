import { expect, test } from "vitest";
import { hitsIn, patternOf, rangesIn } from "../src/state/find";

test.each([
  ["the Flaky test", "The **flaky**\n`test` fails", 1],
  ["a.b (c", "a.b (c, not axb (c", 1],
  ["*.py", "ls *.py x.py", 1],
  ["🙂 é", "🙂 É 🙂 é", 2],
  ["  ", "any text", 0],
])("%j is in %j %i times", (words, text, count) => {
  expect(hitsIn([{ id: "a", text }], patternOf(words))).toHaveLength(count);
});

test("a tool's result is searched with its call", () => {
  expect(hitsIn([{ id: "a", text: "make", result: "make: done" }], patternOf("make"))).toEqual([
    { id: "a", nth: 0 },
    { id: "a", nth: 1 },
  ]);
});

test("a match is found across elements, and not in a folded item's heading", () => {
  document.body.innerHTML = "<summary>flaky test</summary><p>the <b>flaky</b> test</p>";
  expect(rangesIn(document.body, patternOf("flaky test") as RegExp).map(String)).toEqual(["flaky test"]);
});

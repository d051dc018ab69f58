import { expect, test } from "vitest";
import { createTerminal } from "../src/terminal/xterm";

type Step = string | [number, number];

async function screenAfter(steps: Step[]): Promise<(string | undefined)[]> {
  const terminal = createTerminal({ cols: 20, rows: 8, scrollback: 0 });
  for (const step of steps) {
    if (typeof step === "string") await new Promise<void>((done) => terminal.write(step, done));
    else terminal.resize(...step);
  }
  const { active } = terminal.buffer;
  return Array.from({ length: terminal.rows }, (_, row) => active.getLine(active.baseY + row)?.translateToString(true));
}

test("an alternate screen that was entered after shrinking has all its rows when it grows", async () => {
  const lines = "a\r\n".repeat(12);
  const rows = await screenAfter([[20, 4], `\x1b[?1049h${lines}\x1b[H`, [20, 5], lines, [20, 15]]);
  expect(rows).not.toContain(undefined);
});

test("a screen without scrollback has all its rows after its lines were wrapped again", async () => {
  const rows = await screenAfter([`${"x".repeat(70)}\x1b[99Hx`, [7, 10], [31, 11]]);
  expect(rows).not.toContain(undefined);
});

test("a visit to the alternate screen leaves the other as it was", async () => {
  const lines = Array.from({ length: 200 }, (_, number) => `${number}\r\n`).join("");
  expect(await screenAfter([lines, "\x1b[?1049hx\x1b[?1049l", "end"])).toEqual(await screenAfter([lines, "end"]));
});

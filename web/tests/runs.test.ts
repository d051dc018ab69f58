import { expect, test } from "vitest";
import { runsOf } from "../src/terminal/runs";
import { createTerminal } from "../src/terminal/xterm";

async function firstRow(output: string) {
  const terminal = createTerminal({ cols: 8, rows: 2 });
  await new Promise<void>((done) => terminal.write(output, done));
  return runsOf(terminal)[0] ?? [];
}

test("cells of one style are one run, and a wide letter comes once", async () => {
  expect(await firstRow("a猫\x1b[1;31mbc\x1b[m<")).toEqual([
    { text: "a猫", style: "" },
    { text: "bc", style: "color:#c0362c;font-weight:bold" },
    { text: "<  ", style: "" },
  ]);
});

test("colours come from the cube, the greys and red, green and blue", async () => {
  const runs = await firstRow("\x1b[38;5;19ma\x1b[38;5;234mb\x1b[38;2;0;1;2mc");
  expect(runs.slice(0, 3).map(({ style }) => style)).toEqual(["color:#0000af", "color:#1c1c1c", "color:#000102"]);
});

test("white on white is darkened, and hidden text stays hidden", async () => {
  const [white, hidden] = await firstRow("\x1b[38;5;231ma\x1b[0;8mb");
  expect([white?.style, hidden?.style]).toEqual(["color:color-mix(in srgb, #ffffff 45%, black)", "color:transparent"]);
});

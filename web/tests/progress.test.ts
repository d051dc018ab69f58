import { beforeEach, expect, test, vi } from "vitest";
import { Refusal } from "../src/api/http";
import type { Diff, Task } from "../src/api/types";
import { restore, restoreAll } from "../src/state/actions";
import { adopt, callOff, canCallOff, progressOf } from "../src/state/moves";
import { notices, tell } from "../src/state/notices";
import { sheet } from "../src/state/place";
import { keep, sessions } from "../src/state/sessions";
import { isOutdated } from "../src/state/shipping";
import { about } from "../src/state/tasks";
import { escaped, forkOf } from "../src/state/wording";
import { conflictsOf } from "../src/state/work";
import { answering, session } from "./daemon";

vi.hoisted(() => vi.stubGlobal("visualViewport", null));
vi.mock("../src/terminal/look", () => ({ likelySize: () => null, colourAnswers: () => null }));

const told = () => notices.value.map(({ text }) => text);

beforeEach(() => {
  [sessions.value, notices.value, sheet.value] = [new Map(), [], null];
});

test("an adoption says what it waits for, is asked for once, and can be called off", async () => {
  const busy = session({ mode: "observed", state: "working" });
  const calls = answering((_, hungUp) => new Promise((_, fail) => hungUp?.addEventListener("abort", fail)));
  const adopting = Promise.all([adopt(busy), adopt(busy)]);
  expect([progressOf(busy), canCallOff(busy)]).toEqual([expect.stringContaining("once it is idle"), true]);
  const stopped = session({ mode: "observed", state: "starting", pid: null, reason: "waiting for its server" });
  expect([progressOf(stopped), canCallOff(stopped)]).toEqual(["Being adopted: waiting for its server…", false]);
  callOff(busy);
  await adopting;
  expect([calls.length, progressOf(busy)]).toEqual([1, ""]);
  expect(told()).toEqual(["Called off the adoption of api, unless it had begun."]);
});

test("restore asks first only if a turn was cut off, and says what was left", async () => {
  const failed = [{ session: session(), action: "failed", reason: "there is no folder" }];
  const calls = answering(
    () => failed,
    () => [],
  );
  keep(session({ state: "lost" }));
  await restore();
  expect(told()).toEqual(["api: there is no folder", "Restored 0 of 1."]);
  keep(session({ state: "lost", mid_turn: true }));
  await restore();
  expect(sheet.value).toBe("restore");
  await restoreAll(true);
  expect(calls.map(([, params]) => params.continue)).toEqual([false, true]);
});

test("a fork names its source, and never by its id", () => {
  keep(session());
  expect(["a", "gone", null].map((id) => forkOf(session({ fork_of: id })))).toEqual(["fork of api", "a fork", ""]);
});

test("conflicts with the base come from a diff of all the work, if there is one", () => {
  const [withOther, withBase] = [
    { session: "b", files: ["x"] },
    { session: null, files: ["old"] },
  ];
  const listed = session({ conflicts: [withOther, withBase] });
  expect(conflictsOf(listed, null)).toEqual([withOther, withBase]);
  expect(conflictsOf(listed, { conflicts: [] as string[] } as Diff)).toEqual([withOther]);
});

test("only a change of the work itself makes what was shown outdated", async () => {
  const [shown, refusal] = [{ range: "base..work" } as Diff, new Refusal("conflict", "")];
  answering(
    () => ({ range: "base..more" }),
    () => ({ range: "newer..work" }),
  );
  expect(await isOutdated(new Refusal("busy", ""), session(), shown)).toBe(false);
  expect(await isOutdated(refusal, session(), shown)).toBe(true);
  expect(await isOutdated(refusal, session(), shown)).toBe(false);
});

test("a notice is shown once, and only the newest four are", () => {
  for (const text of "abcdea") tell(text);
  expect(told()).toEqual([..."cdea"]);
});

test("a ready task says how many attempts passed", () => {
  const attempts = ["passed", "failed"].map((check) => ({ check, changes: { files: 1 } }));
  expect(about({ state: "ready", reason: "", attempts } as Task)).toBe("1 of 2 passed");
});

test("marks that reorder text are spelt out", () => {
  expect(escaped("a\u202eb\r\n")).toBe("a\\u{202e}b\n");
});

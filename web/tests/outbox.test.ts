import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Event } from "../src/api/events";
import type { Turn } from "../src/api/types";

const CANCELLED = { phase: "ended", outcome: "interrupted", error: "cancelled before it was sent" } as const;

/** The page's calls, each of which waits until the test answers it. */
let calls: {
  operation: string;
  text?: string;
  answer: (turn: Partial<Turn>) => unknown;
  fail: (code?: string) => unknown;
}[];

function turn(fields: Partial<Turn>): Turn {
  return { id: "t", session: "s", phase: "queued", prompt: "", created: 1, error: "", ...fields } as Turn;
}

/** As after a reload: only storage is left. */
async function openPage() {
  vi.resetModules();
  const [outbox, draft, link] = [
    await import("../src/state/outbox"),
    await import("../src/state/draft"),
    await import("../src/state/link"),
  ];
  outbox.followOutbox();
  link.epoch.value++;
  return {
    ...outbox,
    edit: draft.edit,
    draft: draft.draftOf("s"),
    phases: () => outbox.outbox.value.map(({ phase }) => phase),
    say(text: string) {
      draft.edit("s", { text });
      outbox.send("s", {});
    },
    hear(type: string, fields: Partial<Turn>) {
      for (const listener of link.listeners) listener({ type, session: "s", data: turn(fields) } as Event);
    },
  };
}

const made = () => calls.map(({ operation, text }) => text ?? operation);

beforeEach(() => {
  calls = [];
  localStorage.clear();
  vi.useFakeTimers();
  vi.stubGlobal(
    "fetch",
    (url: string, { body }: { body: string }) =>
      new Promise((resolve, reject) => {
        const respond = (ok: boolean, answer: object) => resolve({ ok, json: async () => answer });
        const settled = (_: unknown) => vi.advanceTimersByTimeAsync(0);
        calls.push({
          operation: url.replace("/api/v1/", ""),
          text: JSON.parse(body).text,
          answer: (fields) => settled(respond(true, turn(fields))),
          fail: (code) => settled(code ? respond(false, { error: { code, cause: "no" } }) : reject(new Error())),
        });
      }),
  );
});
afterEach(() => void vi.clearAllTimers());

test("messages go one at a time, and are forgotten once the agent has them", async () => {
  const page = await openPage();
  page.say("one");
  page.say("two");
  expect(made()).toEqual(["one"]);
  await calls[0]?.answer({});
  expect(made()).toEqual(["one", "two"]);
  page.hear("turn.started", { id: "u", phase: "accepted", source: "protocol" });
  await calls[1]?.answer({ id: "u" });
  page.hear("turn.started", { phase: "accepted", source: "protocol" });
  expect([page.phases(), page.draft.value.text, localStorage.length]).toEqual([[], "", 0]);
});

test("a refused message comes back with those behind it, before what was typed since", async () => {
  const page = await openPage();
  page.say("one");
  page.say("two");
  page.edit("s", { text: "three" });
  await calls[0]?.fail("conflict");
  expect(page.draft.value).toMatchObject({ text: "one\ntwo\nthree", returned: { why: "Not sent: no" } });
  expect(made()).toEqual(["one"]);
});

test.each([
  [{}, ""],
  [CANCELLED, "one"],
])("a lost answer is asked for until there is one, and nothing is sent again", async (fate, draft) => {
  const page = await openPage();
  page.say("one");
  await calls[0]?.fail();
  await calls[1]?.fail();
  expect([page.phases(), page.draft.value.text]).toEqual([["unsure"], ""]);
  await vi.advanceTimersByTimeAsync(3000);
  await calls[2]?.answer(fate);
  expect([made(), page.draft.value.text]).toEqual([["one", "turns.confirm", "turns.confirm"], draft]);
});

test("a stalled send is shown after a second, and settled as soon as its turn is announced", async () => {
  const page = await openPage();
  page.say("one");
  await vi.advanceTimersByTimeAsync(1000);
  expect(page.phases()).toEqual(["slow"]);
  page.hear("turn.queued", { id: "other", prompt: "somebody else's" });
  expect(made()).toEqual(["one"]);
  page.hear("turn.queued", { prompt: "one" });
  await calls[1]?.answer({});
  await calls[0]?.fail();
  expect([page.phases(), page.draft.value.text]).toEqual([["arrived"], ""]);
});

test("one that is taken back while byre cannot be reached says that it may have arrived", async () => {
  const page = await openPage();
  page.say("one");
  void page.takeBack(page.outbox.value[0]?.key ?? "");
  await calls[1]?.fail();
  expect(page.draft.value.returned?.why).toContain("may have arrived");
});

test.each([
  ["failed in the queue", { phase: "ended", outcome: "failed", error: "it was never sent" }, "one"],
  ["failed in the agent", { phase: "ended", outcome: "failed", source: "protocol" }, ""],
  ["moved with its session", { phase: "ended", outcome: "interrupted", error: "it has moved" }, ""],
  ["was sent too long ago to be known", { ...CANCELLED, created: 2 }, ""],
] as const)("after a reload, one that %s", async (_, fate, draft) => {
  (await openPage()).say("one");
  await calls[0]?.answer({});
  const page = await openPage();
  await calls[1]?.answer(fate);
  expect([page.phases(), page.draft.value.text]).toEqual([[], draft]);
});

import { expect, test, vi } from "vitest";
import type { Match } from "../src/api/types";
import { found, limit, referenceOf, search, setWords, showMore } from "../src/state/history";

test("it knows whether there are more, and new words start from the newest again", async () => {
  vi.stubGlobal("fetch", async (_: string, { body }: { body: string }) =>
    Response.json(Array(Math.min(100, JSON.parse(body).limit)).fill({})),
  );
  const shown = async () => {
    await search(new AbortController().signal);
    return found.value instanceof Error ? null : [found.value?.matches.length, found.value?.more];
  };
  expect(await shown()).toEqual([50, true]);
  showMore();
  expect(await shown()).toEqual([100, false]);
  setWords("other");
  expect([limit.value, sessionStorage.getItem("history")]).toEqual([50, "other"]);
});

test("a conversation on a host is named with it", () => {
  expect(referenceOf({ session: null, host: "box", agent: "pi", conversation: "c" } as Match)).toBe("box/pi:c");
});

test("a host that was not searched is told of beside the matches", async () => {
  vi.stubGlobal("fetch", async () => Response.json([], { headers: { "Byre-Warnings": '["box was not searched"]' } }));
  await search(new AbortController().signal);
  expect(found.value).toMatchObject({ matches: [], warnings: ["box was not searched"] });
});

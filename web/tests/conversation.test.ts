import { expect, test, vi } from "vitest";
import type { ConversationPage, Passage } from "../src/api/types";
import { ConversationState, type Read } from "../src/state/conversation";
import { itemsOf } from "../src/state/items";
import { epoch } from "../src/state/link";

function passage(turn: number, role: Passage["role"], fields: Partial<Passage> = {}): Passage {
  return { id: `${turn}.${role}.1`, role, text: `${role} ${turn}`, call: null, ...fields } as Passage;
}

/** A daemon whose cursors are the numbers of turns. */
function serving(conversation: { turns: number }): Read {
  return async ({ turns, before, after }) => {
    const end = Number(before ?? conversation.turns);
    const start = after ? Number(after) : Math.max(0, end - turns);
    const passages = Array.from({ length: end - start }, (_, index) => start + index).flatMap((turn) => [
      passage(turn, "user"),
      passage(turn, "agent"),
    ]);
    const earlier = start ? String(start) : null;
    return {
      passages,
      live: [],
      queued: [],
      earlier,
      next: String(end),
      continues: Boolean(after),
    } as ConversationPage;
  };
}

const ends = ({ shown }: ConversationState) => [shown.value[0]?.text, shown.value.at(-1)?.text];

test("earlier turns stay when a new link replaces one whose read never ended", async () => {
  const conversation = { turns: 50 };
  const read = vi.fn(serving(conversation));
  const state = new ConversationState(read);
  const stop = state.follow("s");
  await vi.waitFor(() => expect(ends(state)).toEqual(["user 30", "agent 49"]));
  await state.showEarlier();
  read.mockReturnValueOnce(new Promise(() => {}));
  epoch.value++;
  conversation.turns++;
  epoch.value++;
  await vi.waitFor(() => expect(ends(state)).toEqual(["user 10", "agent 50"]));
  stop();
});

test("a search loads every turn, and draws only from its match on", async () => {
  const state = new ConversationState(serving({ turns: 1200 }));
  await state.refresh();
  await state.loadAll();
  expect([state.items.value.length, ends(state)[0]]).toEqual([2400, "user 1180"]);
  state.reveal("25.agent.1");
  expect(ends(state)[0]).toBe("user 24");
  await state.showEarlier();
  expect([ends(state)[0], state.hasEarlier.value]).toEqual(["user 4", true]);
  await state.showEarlier();
  expect([ends(state)[0], state.hasEarlier.value]).toEqual(["user 0", false]);
});

test("a call has its result and its denial, and lacks a result only once its turn is over", () => {
  const items = itemsOf([
    passage(1, "tool_call", { call: "a" }),
    passage(1, "tool_result", { call: "a", outcome: "failed", denied: true }),
    passage(2, "tool_call", { call: "b" }),
    passage(3, "tool_call", { call: "c" }),
  ]);
  expect(items).toMatchObject([{ denied: true, unfinished: false }, { unfinished: true }, { unfinished: false }]);
});

/** Passages, joined into what is drawn as one. */

import type { Passage } from "../api/types";

export type Item = Passage & {
  result?: string;
  /** A tool call whose turn is over, and which the agent never said had run. */
  unfinished?: boolean;
};

/** A tool's result goes with its call, and thoughts in a row become one. */
export function itemsOf(passages: Passage[]): Item[] {
  const items: Item[] = [];
  const calls = new Map<string | null, Item>();
  for (const passage of passages) {
    const [last, call] = [items.at(-1), passage.role === "tool_result" ? calls.get(passage.call) : undefined];
    if (call) {
      Object.assign(call, { result: passage.text, outcome: passage.outcome, denied: passage.denied });
    } else if (passage.role === "thinking" && last?.role === "thinking") {
      last.text += `\n\n${passage.text}`;
    } else if (passage.text.trim() || passage.role === "tool_call") {
      const item = { ...passage };
      items.push(item);
      if (item.role === "tool_call") calls.set(item.call, item);
    }
  }
  const turnOf = (item?: Item) => item?.id.split(".").slice(0, -2).join();
  const ending = items.at(-1);
  for (const call of calls.values()) {
    call.unfinished = call.result === undefined && (turnOf(call) !== turnOf(ending) || ending?.role === "error");
  }
  return items;
}

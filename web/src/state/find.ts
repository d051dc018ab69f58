/** Finding words in a conversation, or in any text. */

import { signal } from "@preact/signals";
import type { Item } from "./items";

/** Words that a conversation is to find as soon as it is shown. */
export const soughtNext = signal("");

/** The `nth` match in an item. */
export interface Hit {
  id: string;
  nth: number;
}

/** Case and line breaks make no difference, nor do Markdown's marks, which are not drawn. */
export function patternOf(words: string): RegExp | null {
  if (!words.trim()) return null;
  const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const marks = /[*`]/.test(words) ? "" : "[*`]{0,3}";
  const parts = words.trim().split(/\s+/);
  return new RegExp(parts.map((part) => [...part].map(literal).join(marks)).join(`${marks}\\s+${marks}`), "giu");
}

export function hitsIn(items: readonly Pick<Item, "id" | "text" | "result">[], pattern: RegExp | null): Hit[] {
  if (!pattern) return [];
  return items.flatMap(({ id, text, result }) =>
    [...`${text}\n${result ?? ""}`.matchAll(pattern)].map((_, nth) => ({ id, nth })),
  );
}

/** Where the pattern matches in what is drawn, across elements. A folded item's heading only repeats its text. */
export function rangesIn(element: Element, pattern: RegExp): Range[] {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const pieces: { node: Node; start: number }[] = [];
  let text = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node.parentElement?.closest("summary")) continue;
    pieces.push({ node, start: text.length });
    text += node.textContent;
  }
  return [...text.matchAll(pattern)].flatMap(({ index, 0: found }) => {
    const end = index + found.length;
    const [first, last] = [pieces.findLast(({ start }) => start <= index), pieces.findLast(({ start }) => start < end)];
    if (!first || !last) return [];
    const range = new Range();
    range.setStart(first.node, index - first.start);
    range.setEnd(last.node, end - last.start);
    return range;
  });
}

/** The search of past conversations. It stays as it was while a result is read, and its words outlive a reload. */

import { batch, signal } from "@preact/signals";
import { call } from "../api/http";
import type { Match } from "../api/types";
import { ConversationState } from "./conversation";

export const AT_ONCE = 50;
const MOST = 9950;

export interface Found {
  words: string;
  matches: Match[];
  /** There are older matches. */
  more: boolean;
  /** Such as that a host was not searched. */
  warnings: string[];
}

export const words = signal(sessionStorage.getItem("history") ?? "");
export const limit = signal(AT_ONCE);
export const found = signal<Found | Error | null>(null);

export function setWords(typed: string): void {
  sessionStorage.setItem("history", typed);
  batch(() => {
    words.value = typed;
    limit.value = AT_ONCE;
  });
}

export function showMore(): void {
  limit.value = Math.min(MOST, limit.peek() + AT_ONCE);
}

export async function search(replaced: AbortSignal): Promise<void> {
  const [typed, most] = [words.peek(), limit.peek()];
  const warnings: string[] = [];
  const result = await call("history.search", { words: typed, limit: most + 1 }, replaced, (told) =>
    warnings.push(...told),
  ).then(
    (matches) => ({ words: typed, matches: matches.slice(0, most), more: matches.length > most, warnings }),
    (error: Error) => error,
  );
  if (!replaced.aborted) found.value = result;
}

/** What resumes or reads it. */
export function referenceOf({ session, host, agent, conversation }: Match): string {
  return session ?? `${host ? `${host}/` : ""}${agent}:${conversation}`;
}

export function pastConversation(session: string): ConversationState {
  return new ConversationState(({ turns, before }, stop) => call("history.read", { session, turns, before }, stop));
}

/** What has been chosen and typed on a request's card. It is kept for as long as the request is open. */

import { effect, signal } from "@preact/signals";
import { epoch } from "./link";
import { requests } from "./sessions";
import { store, stored, storedUnder } from "./stored";

export interface Answer {
  chosen: string[];
  text: string;
}

export interface CardDraft {
  answers: Answer[];
  denying: boolean;
  reason: string;
}

const drafts = signal<Readonly<Record<string, CardDraft>>>({});

export function cardDraft(request: string): CardDraft {
  return drafts.value[request] ?? stored(`answer ${request}`) ?? { answers: [], denying: false, reason: "" };
}

export function editCard(request: string, change: Partial<CardDraft>): void {
  const draft = { ...cardDraft(request), ...change };
  drafts.value = { ...drafts.peek(), [request]: draft };
  store(`answer ${request}`, draft);
}

export function dropSettledAnswers(): void {
  effect(() => {
    if (!epoch.value) return;
    const open = new Set(requests.value.map(({ id }) => id));
    for (const request of storedUnder("answer")) if (!open.has(request)) store(`answer ${request}`, null);
  });
}

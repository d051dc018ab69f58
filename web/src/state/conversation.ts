/** A conversation, as the daemon serves it. A session's is read again from a cursor whenever it has news. */

import { batch, computed, effect, signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import type { Event } from "../api/events";
import { call } from "../api/http";
import type { ConversationPage, Passage, Turn } from "../api/types";
import { itemsOf } from "./items";
import { epoch, listeners } from "./link";

const TURNS_AT_ONCE = 20;
const TURNS_TO_SEARCH_AT_ONCE = 500;
const BETWEEN_READS = 50;
const RETRY_AFTER = 3000;
const MOST_KEPT = 10;

export type Read = (
  params: { turns: number; before?: string | null; after?: string | null },
  stop?: AbortSignal,
) => Promise<ConversationPage>;

/** The first item in view, and how far its top is below that of the view. */
export interface ReadingPlace {
  id: string;
  offset: number;
}

export class ConversationState {
  /** Null until the first load. */
  readonly passages = signal<Passage[] | null>(null);
  readonly queued = signal<Turn[]>([]);
  readonly problem = signal("");
  /** Null at the end, which is then followed. */
  readonly place = signal<ReadingPlace | null>(null);
  /** The cursor for what has not been loaded. */
  readonly earlier = signal<string | null>(null);
  readonly items = computed(() => itemsOf(this.passages.value ?? []));
  /** A search loads far more than is worth drawing. */
  private readonly firstShown = signal<string | null>(null);
  private readonly hidden = computed(() =>
    Math.max(
      0,
      this.items.value.findIndex(({ id }) => id === this.firstShown.value),
    ),
  );
  readonly shown = computed(() => this.items.value.slice(this.hidden.value));
  readonly hasEarlier = computed(() => this.hidden.value > 0 || this.earlier.value !== null);
  private settled: Passage[] = [];
  private live: Passage[] = [];
  private next: string | null = null;
  private loadingAll?: Promise<void>;

  constructor(
    private read: Read,
    private turns = TURNS_AT_ONCE,
  ) {}

  /** Returns what stops it. */
  follow(session: string): () => void {
    let news = () => {};
    const listener = (event: Event) => event.session === session && news();
    listeners.add(listener);
    // A new link may have missed events, and a read that was under way on the last one may never end.
    const stop = effect(() => {
      epoch.value;
      const stopped = new AbortController();
      void (async () => {
        while (!stopped.signal.aborted) {
          const heard = new Promise<void>((resolve) => {
            news = resolve;
          });
          const hasRead = await this.refresh(stopped.signal);
          await pause(BETWEEN_READS);
          await (hasRead ? heard : Promise.race([heard, pause(RETRY_AFTER)]));
        }
      })();
      return () => stopped.abort();
    });
    return () => {
      listeners.delete(listener);
      stop();
    };
  }

  async refresh(stop?: AbortSignal): Promise<boolean> {
    const page = await this.read({ turns: this.turns, after: this.next }, stop).catch((error: Error) => error);
    if (stop?.aborted) return false;
    this.problem.value = page instanceof Error ? page.message : "";
    if (page instanceof Error) return false;
    this.settled = page.continues ? [...this.settled, ...page.passages] : page.passages;
    this.live = page.live;
    this.next = page.next;
    batch(() => {
      if (!page.continues) this.earlier.value = page.earlier;
      this.queued.value = page.queued;
      this.passages.value = [...this.settled, ...this.live];
    });
    return true;
  }

  async showEarlier(): Promise<void> {
    if (!this.hidden.peek()) await this.loadEarlier(this.turns);
    this.showFrom(this.hidden.peek(), this.turns);
  }

  /** Draws the turn that has this item, and all after it. */
  reveal(id: string): void {
    const index = this.items.peek().findIndex((item) => item.id === id);
    if (index >= 0 && index < this.hidden.peek()) this.showFrom(index + 1, 2);
  }

  /** For a search. Nothing more is drawn. */
  loadAll(): Promise<void> {
    this.loadingAll ??= (async () => {
      while (this.earlier.peek()) await this.loadEarlier(TURNS_TO_SEARCH_AT_ONCE);
    })().finally(() => {
      this.loadingAll = undefined;
    });
    return this.loadingAll;
  }

  private showFrom(index: number, turnsBefore: number): void {
    const items = this.items.peek();
    const prompts = items.slice(0, index).filter(({ role }) => role === "user");
    this.firstShown.value = (prompts.length > turnsBefore ? prompts.at(-turnsBefore) : items[0])?.id ?? null;
  }

  private async loadEarlier(turns: number): Promise<void> {
    const before = this.earlier.peek();
    if (!before) return;
    const page = await this.read({ turns, before });
    if (before !== this.earlier.peek()) return;
    this.settled = [...page.passages, ...this.settled];
    batch(() => {
      this.firstShown.value = this.shown.peek()[0]?.id ?? null;
      this.earlier.value = page.earlier;
      this.passages.value = [...this.settled, ...this.live];
    });
  }
}

function pause(length: number): Promise<void> {
  return new Promise((resume) => setTimeout(resume, length));
}

interface Subject {
  id: string;
  conversation: string | null;
}

/** The last few that were read, oldest first, so that coming back to one finds the same place. */
const kept = new Map<string, ConversationState>();

function readerOf(session: string): Read {
  return (params, stop) => call("sessions.conversation", { session, ...params }, stop);
}

export function conversationOf({ id, conversation }: Subject): ConversationState {
  const key = `${id} ${conversation}`;
  const state = kept.get(key) ?? new ConversationState(readerOf(id));
  kept.delete(key);
  kept.set(key, state);
  for (const old of [...kept.keys()].slice(0, -MOST_KEPT)) kept.delete(old);
  return state;
}

/** With `turns`, only its end, and with 0 only the queue. */
export function useConversation(session: Subject, turns?: number): ConversationState {
  const state = useMemo(
    () => (turns === undefined ? conversationOf(session) : new ConversationState(readerOf(session.id), turns)),
    [session.id, session.conversation, turns],
  );
  useEffect(() => state.follow(session.id), [state]);
  return state;
}

/** One session's conversation, as the daemon serves it: read again from a cursor whenever the session has news. */

import { batch, effect, signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import type { Event } from "../api/events";
import { call } from "../api/http";
import type { Passage, Turn } from "../api/types";
import { epoch, listeners } from "./link";

const BETWEEN_READS = 50;

export class ConversationState {
  /** Null until the first load. */
  readonly passages = signal<Passage[] | null>(null);
  readonly queued = signal<Turn[]>([]);
  readonly problem = signal("");
  readonly earlier = signal<string | null>(null);
  private settled: Passage[] = [];
  private live: Passage[] = [];
  private next: string | null = null;
  private stale = false;
  private reading = false;
  private stopped = new AbortController();

  constructor(
    private session: string,
    private turns: number,
  ) {}

  /** Returns what stops it. */
  follow(): () => void {
    const listener = (event: Event) => event.session === this.session && void this.refresh();
    listeners.add(listener);
    const stopWatchingLink = effect(() => {
      epoch.value; // Events may have been missed while the link was down.
      void this.refresh();
    });
    return () => {
      listeners.delete(listener);
      stopWatchingLink();
      this.stopped.abort();
    };
  }

  async readEarlier(): Promise<void> {
    const before = this.earlier.peek();
    const page = await this.read({ before });
    if (!page || before !== this.earlier.peek()) return;
    this.settled = [...page.passages, ...this.settled];
    this.earlier.value = page.earlier;
    this.passages.value = [...this.settled, ...this.live];
  }

  /** One read at a time, since each goes on from the last. */
  private async refresh(): Promise<void> {
    this.stale = true;
    if (this.reading) return;
    this.reading = true;
    while (this.stale && !this.stopped.signal.aborted) {
      this.stale = false;
      const page = await this.read({ after: this.next });
      if (page) {
        this.settled = page.continues ? [...this.settled, ...page.passages] : page.passages;
        this.live = page.live;
        this.next = page.next;
        batch(() => {
          if (!page.continues) this.earlier.value = page.earlier;
          this.queued.value = page.queued;
          this.passages.value = [...this.settled, ...this.live];
        });
      }
      await new Promise((resume) => setTimeout(resume, BETWEEN_READS));
    }
    this.reading = false;
  }

  private async read(cursor: { before: string | null } | { after: string | null }) {
    const params = { session: this.session, turns: this.turns, ...cursor };
    const page = await call("sessions.conversation", params, this.stopped.signal).catch((error: Error) => error);
    this.problem.value = page instanceof Error ? page.message : "";
    return page instanceof Error ? null : page;
  }
}

/** With 0 `turns` it has only the queue. */
export function useConversation(session: { id: string; conversation: string | null }, turns: number) {
  const state = useMemo(() => new ConversationState(session.id, turns), [session.id, session.conversation, turns]);
  useEffect(() => state.follow(), [state]);
  return state;
}

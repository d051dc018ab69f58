/**
 * One session's conversation, from two sources. The transcript is whole but late; the events are prompt but
 * short-lived. A turn is shown from its events until the transcript has caught up with its end.
 */

import { signal } from "@preact/signals";
import { call } from "../api/http";
import type { Event, Passage, Turn } from "../api/types";
import { listeners } from "./link";

const TURNS_AT_ONCE = 20;
const TRANSCRIPT_TRIES = 6;

interface LiveTurn {
  turn: Turn;
  passages: Passage[];
  started: boolean;
  /** It had started when the transcript was last read, so that may hold its beginning. */
  overlaps: boolean;
}

/** Agents trim and wrap a prompt, and an event has only its start. */
function resembles(prompt: string, recorded: string): boolean {
  const bare = (text: string) => text.replace(/[\s…]/g, "");
  return bare(recorded.slice(0, 4000)).includes(bare(prompt).slice(0, 60));
}

function extend(passages: Passage[], role: "agent" | "thinking", text: string, fresh = false): void {
  const last = passages.at(-1);
  if (last?.role === role && !fresh) passages[passages.length - 1] = { role, text: last.text + text };
  else passages.push({ role, text });
}

export class Thread {
  /** Null until the first load. */
  readonly passages = signal<Passage[] | null>(null);
  readonly queued = signal<Turn[]>([]);
  readonly problem = signal("");
  readonly hasEarlier = signal(false);
  private recorded: Passage[] | null;
  private live = new Map<string, LiveTurn>();
  private early: Event[] | null = [];
  private seq = 0;
  private turns = TURNS_AT_ONCE;
  private reads = 0;
  private stopped = new AbortController();

  constructor(
    private session: string,
    private readsTranscript: boolean,
  ) {
    this.recorded = readsTranscript ? null : [];
  }

  /** Returns what stops it. */
  follow(): () => void {
    const listener = (event: Event) => {
      if (event.session !== this.session) return;
      if (this.early) this.early.push(event);
      else if (this.take(event)) this.publish();
    };
    listeners.add(listener);
    void call<Event[]>("turns.events", { session: this.session }, this.stopped.signal)
      .catch(() => [])
      .then((kept) => {
        for (const event of [...kept, ...(this.early ?? [])]) this.take(event);
        this.early = null;
        this.publish();
        return this.read();
      });
    return () => {
      listeners.delete(listener);
      this.stopped.abort();
    };
  }

  readEarlier(): Promise<void> {
    this.turns += TURNS_AT_ONCE;
    return this.read();
  }

  private take(event: Event): boolean {
    if (event.seq <= this.seq || !event.turn) return false;
    this.seq = event.seq;
    let live = this.live.get(event.turn);
    switch (event.type) {
      case "turn.queued":
      case "turn.waiting":
      case "turn.started":
      case "turn.ended":
        live ??= { turn: event.data, passages: [], started: false, overlaps: false };
        live.turn = event.data;
        live.started ||= event.type === "turn.started";
        this.live.set(event.turn, live);
        if (event.type === "turn.ended" && !this.early) void this.read();
        break;
      case "turn.text":
      case "turn.thinking":
        extend(
          live?.passages ?? [],
          event.type === "turn.text" ? "agent" : "thinking",
          event.data.text,
          event.data.fresh,
        );
        break;
      case "turn.tool_call":
        live?.passages.push({ role: "tool_call", text: event.data.input, tool: event.data.name });
        break;
      case "turn.tool_result":
        live?.passages.push({ role: "tool_result", text: event.data.output });
    }
    return true;
  }

  private async read(tries = TRANSCRIPT_TRIES): Promise<void> {
    if (!this.readsTranscript || this.stopped.signal.aborted) return;
    const [read, ended] = [++this.reads, [...this.live.values()].filter(({ turn }) => turn.phase === "ended")];
    const params = { session: this.session, turns: this.turns };
    const recorded = await call<Passage[]>("sessions.transcript", params, this.stopped.signal).catch(
      (error: Error) => error,
    );
    if (read !== this.reads) return;
    this.problem.value = recorded instanceof Error ? recorded.message : "";
    if (recorded instanceof Error) return;
    const reply = ended
      .findLast(({ started }) => started)
      ?.turn.reply?.trim()
      .slice(-80);
    if (reply && tries > 1 && !recorded.some(({ role, text }) => role === "agent" && text.includes(reply))) {
      setTimeout(() => read === this.reads && this.read(tries - 1), 400);
    } else {
      // One that failed before the agent had it will never be in the transcript. It stays until the next has run.
      const last = ended.findLastIndex(({ started }) => started);
      for (const { turn } of ended.slice(0, last + 1)) this.live.delete(turn.id);
    }
    for (const live of this.live.values()) live.overlaps = live.started;
    this.recorded = recorded;
    this.hasEarlier.value = recorded.filter(({ role }) => role === "user").length >= this.turns;
    this.publish();
  }

  private publish(): void {
    const turns = [...this.live.values()];
    this.queued.value = turns.filter(({ started, turn }) => !started && turn.phase !== "ended").map(({ turn }) => turn);
    if (!this.recorded) return;
    const shown = turns.filter(({ started, turn }) => started || turn.outcome === "failed" || turn.reply);
    let recorded = this.recorded;
    const tail: Passage[] = [];
    for (const { turn, passages, overlaps } of shown.reverse()) {
      const at = recorded.findLastIndex(({ role }) => role === "user");
      const own =
        overlaps && turn.prompt && resembles(turn.prompt, recorded[at]?.text ?? "") ? recorded[at] : undefined;
      if (own) recorded = recorded.slice(0, at);
      const prompt: Passage[] = turn.prompt ? [own ?? { role: "user", text: turn.prompt }] : [];
      const said: Passage[] = passages.length || !turn.reply ? passages : [{ role: "agent", text: turn.reply }];
      const failure: Passage[] = turn.outcome === "failed" ? [{ role: "error", text: turn.error }] : [];
      tail.unshift(...prompt, ...said, ...failure);
    }
    this.passages.value = [...recorded, ...tail];
  }
}

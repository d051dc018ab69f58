/**
 * Messages, from Send until their agent has them. One that does not get there becomes a draft again.
 *
 * Each is sent once. If the answer is lost the daemon is asked what became of it, after which it cannot arrive late.
 */

import { effect, signal } from "@preact/signals";
import type { Event } from "../api/events";
import { call, Refusal, randomKey } from "../api/http";
import type { Origin, Turn } from "../api/types";
import { draftOf, edit, type Message, restore } from "./draft";
import { epoch, listeners } from "./link";
import { tell } from "./notices";
import { sessions } from "./sessions";
import { store, stored, storedUnder } from "./stored";

const SLOW_AFTER = 1000;
const ASK_AGAIN_AFTER = 3000;
const ASK_WITHIN = 8000;
/** After any other refusal it is certain that nothing was sent. */
const UNCLEAR = ["unreachable", "unavailable", "timeout"];
const CANCELLED = "cancelled before it was sent";

export interface Outgoing extends Message {
  key: string;
  session: string;
  origin: Origin;
  /** A `new` one waits for the one before it. An `unsure` one has lost its answer. */
  phase: "new" | "sending" | "slow" | "unsure" | "arrived";
  turn?: Pick<Turn, "id" | "created">;
}

export const outbox = signal<readonly Outgoing[]>([]);
/** Turns that were announced while an answer was awaited, which may be older than they are. */
const announced = new Map<string, Turn>();

export function unconfirmed(session: string): Outgoing[] {
  return outbox.value.filter((message) => message.session === session && message.phase !== "arrived");
}

export function wholeText({ text, files }: Message): string {
  return [text, ...files].filter(Boolean).join("\n");
}

function find(key: string): Outgoing | undefined {
  return outbox.peek().find((message) => message.key === key);
}

function put(message: Outgoing): void {
  const all = outbox.peek();
  outbox.value = find(message.key)
    ? all.map((other) => (other.key === message.key ? message : other))
    : [...all, message];
  store(`message ${message.key}`, message);
}

function remove(key: string): void {
  outbox.value = outbox.peek().filter((message) => message.key !== key);
  store(`message ${key}`, null);
}

/** Those that waited behind it come back too, since they may make no sense alone. */
function giveBack(message: Outgoing, why: string, quietly = false): void {
  const waiting = unconfirmed(message.session);
  const behind = waiting.includes(message) ? waiting.slice(waiting.indexOf(message) + 1) : [];
  for (const each of [message, ...behind.filter(({ phase }) => phase === "new")]) {
    remove(each.key);
    restore(each.session, each, why);
  }
  if (quietly) return;
  const session = sessions.peek().get(message.session);
  if (session) tell(`Your message to ${session.name} is a draft again. ${why}`, "problem", `session/${session.id}`);
  else tell(`The session is gone, and may not have had this message: ${wholeText(message)}`, "problem");
}

export function send(session: string, origin: Origin): void {
  const { text, files } = draftOf(session).peek();
  // Keys sort by time, which is all that tells their order after a reload.
  put({ key: `${Date.now()}-${randomKey()}`, session, text, files, origin, phase: "new" });
  edit(session, { text: "", files: [] });
  void sendNext(session);
}

/** One at a time, since two calls may overtake each other. */
async function sendNext(session: string): Promise<void> {
  const [message] = unconfirmed(session);
  if (message?.phase !== "new") return;
  const { key, origin } = message;
  put({ ...message, phase: "sending" });
  setTimeout(() => noteDelay(key), SLOW_AFTER);
  try {
    learn(key, await call("turns.send", { session, text: wholeText(message), key, origin }));
  } catch (error) {
    const now = find(key);
    if (!now || now.phase === "arrived") return;
    if (!isUnclear(error)) return giveBack(now, `Not sent: ${(error as Error).message}`);
    put({ ...now, phase: "unsure" });
    await confirm(key);
  }
}

function isUnclear(error: unknown): boolean {
  return !(error instanceof Refusal) || UNCLEAR.includes(error.code);
}

function noteDelay(key: string): void {
  const message = find(key);
  if (message?.phase !== "sending") return;
  put({ ...message, phase: "slow" });
  if ([...announced.values()].some((turn) => resembles(message, turn))) void confirm(key);
}

function resembles(message: Outgoing, turn: Turn): boolean {
  const start = (text: string) => text.replace(/\s/g, "").slice(0, 40);
  return turn.session === message.session && start(turn.prompt) === start(wholeText(message));
}

/** Asks until it has an answer. */
async function confirm(key: string): Promise<void> {
  for (let message = find(key); message; message = find(key)) {
    if (await ask(message)) return;
    await new Promise((again) => setTimeout(again, ASK_AGAIN_AFTER));
    if (find(key)?.phase === "arrived") return; // It is asked about whenever the link comes up.
  }
}

/** Null if the daemon could not say. */
async function ask({ session, key }: Outgoing): Promise<Turn | null> {
  try {
    const turn = await call("turns.confirm", { session, key }, AbortSignal.timeout(ASK_WITHIN));
    learn(key, turn);
    return turn;
  } catch (error) {
    if (isUnclear(error) || (error as Refusal).code === "unauthorized") return null;
    const message = find(key);
    if (message?.phase === "arrived") remove(key);
    else if (message) giveBack(message, `It may have arrived: ${(error as Error).message}`);
    return null;
  }
}

/** For one that the daemon has not confirmed. */
export async function takeBack(key: string): Promise<void> {
  const message = find(key);
  if (!message) return;
  if (message.phase === "new") return giveBack(message, "Not sent: you took it back.", true);
  const turn = await ask(message);
  const now = find(key);
  if (now && now.phase !== "arrived") giveBack(now, "It may have arrived. Look before you send it again.", true);
  else if (turn && !turn.error) tell("That message had already arrived.", "note");
}

function learn(key: string, told: Turn): void {
  const [message, latest] = [find(key), announced.get(told.id)];
  if (!message) return;
  const turn = latest && latest.phase !== "queued" && told.phase !== "ended" ? latest : told;
  const reachedAgent = turn.source === "protocol" || turn.source === "transcript";
  const isForgotten = message.turn && message.turn.created !== turn.created;
  if (reachedAgent || isForgotten) remove(key);
  else if (turn.outcome === "failed") giveBack(message, `It failed: ${turn.error}.`);
  else if (turn.error === CANCELLED && message.turn) giveBack(message, "Not sent: it was cancelled.", true);
  else if (turn.error === CANCELLED) giveBack(message, "Not sent: it did not reach byre.");
  else if (turn.phase === "ended") remove(key);
  else put({ ...message, phase: "arrived", turn: { id: turn.id, created: turn.created } });
  if (outbox.peek().every(({ phase }) => phase === "arrived")) announced.clear();
  void sendNext(message.session);
}

function hear(event: Event): void {
  if (event.type !== "turn.queued" && event.type !== "turn.started" && event.type !== "turn.ended") return;
  const turn = event.data as Turn;
  if (unconfirmed(turn.session).length) announced.set(turn.id, turn);
  for (const message of outbox.peek()) {
    if (message.turn?.id === turn.id) learn(message.key, turn);
    else if (message.phase === "slow" && resembles(message, turn)) void ask(message);
  }
}

export function followOutbox(): void {
  const left = storedUnder("message").toSorted();
  outbox.value = left
    .flatMap((key) => stored<Outgoing>(`message ${key}`) ?? [])
    .map((message) => (message.phase === "arrived" ? message : { ...message, phase: "unsure" }));
  listeners.add(hear);
  // Another tab has dealt with it.
  addEventListener("storage", ({ key, newValue }) => {
    if (!newValue) outbox.value = outbox.peek().filter((message) => key !== `message ${message.key}`);
  });
  effect(() => {
    if (epoch.value) void confirmAll();
  });
}

/** Events may have been missed, and a call that was under way may never be answered. */
async function confirmAll(): Promise<void> {
  for (const { key, phase } of outbox.peek()) {
    const message = find(key);
    if (message && phase !== "new" && phase !== "sending" && !(await ask(message))) void confirm(key);
  }
}

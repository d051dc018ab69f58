/** What the user can do to sessions. */

import { signal } from "@preact/signals";
import { call, type Takes } from "../api/http";
import type { Origin, Session } from "../api/types";
import { colourAnswers, likelySize } from "../terminal/look";
import { touch } from "./attention";
import { attempt, tell } from "./notices";
import { go, leave, listed, selected, sheet, type View, views } from "./place";
import { isPhone } from "./preferences";
import { agentOf, groupOf, keep, lost, needsYou, sessions, wantsAttention } from "./sessions";

export function select(session: Session): void {
  if (!sessions.peek().has(session.id)) keep(session); // Its event is still on the way.
  go(`session/${session.id}`);
  touch(session);
}

type Verb = "colour" | "focus" | "fork" | "move" | "rename" | "restart" | "sleep" | "switch";

export function act<V extends Verb>(verb: V, session: Session, params?: Omit<Takes<`sessions.${V}`>, "session">) {
  return attempt<Session>(call<`sessions.${Verb}`>(`sessions.${verb}`, { session: session.id, ...params }));
}

/** A phone does not resize an existing session. */
export function origin(isNew = false): Origin {
  return { size: isNew || !isPhone.peek() ? likelySize() : null, colours: colourAnswers() };
}

export async function resume(reference: string): Promise<void> {
  const session = await attempt(call("sessions.resume", { session: reference, origin: origin() }));
  if (session) select(session);
}

export async function fork(session: Session): Promise<void> {
  const copy = await act("fork", session, { origin: origin() });
  if (copy) select(copy);
}

export async function close(session: Session, discard = false): Promise<void> {
  const closed = await attempt(call("sessions.close", { session: session.id, discard }));
  for (const note of closed?.notes ?? []) tell(note, "note");
  if (closed) leave(session);
}

export function askToDiscard(session: Session): void {
  const atStake = "its worktree and its branch are thrown away. For 14 days, Resume in History brings them back";
  pendingStop.value = { verb: "Discard", session, atStake, run: () => close(session, true) };
  sheet.value = "stop";
}

/** Something that stops an agent, and waits for the person to agree to what it would lose. */
export interface Stop {
  verb: string;
  session: Session;
  atStake: string;
  run: () => unknown;
}

export const pendingStop = signal<Stop | null>(null);

export async function stopOrAsk(verb: string, session: Session, run: () => unknown): Promise<void> {
  const details = await attempt(call("sessions.show", { session: session.id }));
  if (!details) return;
  if (!details.at_stake) return void run();
  pendingStop.value = { verb, session, atStake: details.at_stake, run };
  sheet.value = "stop";
}

/** Asks first if a turn was cut off, since that could go on. */
export async function restore(): Promise<void> {
  if (lost.peek().some((session) => session.mid_turn)) sheet.value = "restore";
  else await restoreAll(false);
}

export async function restoreAll(goOn: boolean): Promise<void> {
  const machines = [...new Set([null, ...lost.peek().map(({ host }) => host)])];
  const answers = await Promise.all(
    machines.map((host) => attempt(call("sessions.restore", { host, continue: goOn, origin: origin() }))),
  );
  const results = answers.flatMap((answer) => answer ?? []);
  const left = results.filter(({ action }) => action === "failed" || action === "skipped");
  for (const result of results) {
    if (result.reason) tell(`${result.session.name}: ${result.reason}`, left.includes(result) ? "problem" : "note");
  }
  if (answers.every(Boolean)) tell(`Restored ${results.length - left.length} of ${results.length}.`);
}

/** The rows of its workspace as they are shown, which may include ended ones, and those of them at its own level. */
function rowsAround(session: Session): { rows: Session[]; peers: Session[] } {
  const rows = listed.peek().filter((other) => groupOf(other) === groupOf(session));
  const above = ({ parent }: Session) => rows.find(({ id }) => id === parent);
  return { rows, peers: rows.filter((other) => above(other) === above(session)) };
}

/** `to` counts its peers. The daemon counts every open session of the workspace, in its own order. */
function moveAmongPeers(session: Session, to: number): void {
  const { rows, peers } = rowsAround(session);
  const next = peers.filter(({ id }) => id !== session.id)[Math.max(0, to)]?.order ?? Infinity;
  const before = rows.filter(({ id, state, order }) => id !== session.id && state !== "ended" && order < next);
  void act("move", session, { to: before.length });
}

/** `to` counts rows. A child stays under its parent. */
export function move(session: Session, to: number): void {
  const { rows, peers } = rowsAround(session);
  const passed = rows.filter(({ id }) => id !== session.id).slice(0, to);
  moveAmongPeers(session, passed.filter((other) => peers.includes(other)).length);
}

export function nudge(session: Session, by: number): void {
  moveAmongPeers(session, rowsAround(session).peers.findIndex(({ id }) => id === session.id) + by);
}

function fromHere(): Session[] {
  const list = listed.peek();
  const next = list.findIndex(({ id }) => id === selected.peek()?.id) + 1;
  return [...list.slice(next), ...list.slice(0, next)];
}

export function step(forward: boolean): void {
  const session = fromHere().at(forward ? 0 : selected.peek() ? -2 : -1);
  if (session) select(session);
}

export function selectNeedingAttention(): void {
  const session = fromHere().find(needsYou) ?? fromHere().find(wantsAttention);
  if (session) select(session);
  else tell("No session needs you.");
}

export function viewsOf(session: Session): View[] {
  const has = {
    terminal: session.mode === "terminal",
    conversation: session.mode !== "terminal" || agentOf(session)?.transcripts,
    changes: !session.owner && (session.branch ?? session.base),
  };
  return (["terminal", "conversation", "changes"] as const).filter((view) => has[view]);
}

export function viewOf(session: Session): View {
  const possible = viewsOf(session);
  const wanted = [views.value[session.id], isPhone.value ? "conversation" : "terminal", "terminal"] as const;
  return wanted.find((view) => view && possible.includes(view)) ?? "conversation";
}

export function show(session: Session, view: View): void {
  views.value = { ...views.value, [session.id]: view };
}

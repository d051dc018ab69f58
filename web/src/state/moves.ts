/** The moves and adoptions that this page has asked for, and what is left of each account. */

import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { call, randomKey, type Takes } from "../api/http";
import type { Account, Noted, Quota, Session } from "../api/types";
import { origin, select } from "./actions";
import { attempt, tell } from "./notices";
import { place } from "./place";
import { clock } from "./wording";

interface Moving {
  /** Null for an adoption. */
  to: string | null;
  hangUp: AbortController;
}

/** By session. */
export const moves = signal<ReadonlyMap<string, Moving>>(new Map());

export function tellNotes({ notes }: Noted): void {
  for (const note of notes) tell(note, "note");
}

/** The daemon stops waiting when the call is hung up. It throws a refusal, and returns if it is called off. */
async function untilCalledOff(session: Session, to: string | null, work: (hungUp: AbortSignal) => Promise<void>) {
  const hangUp = new AbortController();
  moves.value = new Map(moves.value).set(session.id, { to, hangUp });
  try {
    await work(hangUp.signal);
  } catch (error) {
    if (!hangUp.signal.aborted) throw error;
    tell(`Called off the ${to === null ? "adoption" : "move"} of ${session.name}, unless it had begun.`);
  } finally {
    moves.value = new Map([...moves.value].filter(([id]) => id !== session.id));
  }
}

/** `to` is what the person calls the destination. */
export function moveTo(session: Session, to: string, where: Omit<Takes<"sessions.switch">, "session">) {
  return untilCalledOff(session, to, async (hungUp) => {
    const params = { session: session.id, ...where, key: randomKey(), origin: origin() };
    const moved = await call("sessions.switch", params, hungUp);
    if (place.peek() === `session/${session.id}`) select(moved);
    tell(`Moved ${moved.name} to ${to}.`);
    tellNotes(moved);
  });
}

export async function adopt(session: Session): Promise<void> {
  if (moves.peek().has(session.id)) return; // Only one call could be called off.
  const work = async (hungUp: AbortSignal) => {
    await call("sessions.adopt", { session: session.id, origin: origin() }, hungUp);
    tell(`Adopted ${session.name}.`);
  };
  await attempt(untilCalledOff(session, null, work));
}

/** Its agent has been stopped in the other terminal, and has not started here yet. */
function isBeingAdopted({ mode, state, pid }: Session): boolean {
  return mode === "observed" && state === "starting" && pid === null;
}

export function canCallOff(session: Session): boolean {
  return moves.value.has(session.id) && !isBeingAdopted(session);
}

export function callOff(session: Session): void {
  moves.peek().get(session.id)?.hangUp.abort();
}

/** Empty unless it is being moved or adopted, from here or from elsewhere. */
export function progressOf(session: Session): string {
  const to = moves.value.get(session.id)?.to;
  if (isBeingAdopted(session)) return `Being adopted: ${session.reason}…`;
  if (to === null) return "It is stopped and adopted once it is idle, with no background work.";
  if (!to) return session.reason.startsWith("moving to ") ? `M${session.reason.slice(1)}…` : "";
  return ["working", "blocked"].includes(session.state) ? `It moves to ${to} when its turn ends.` : `Moving to ${to}…`;
}

/** Null until the daemon has answered. An Error if it has not been able to. */
export function useAccounts(): Account[] | Error | null {
  const [accounts, setAccounts] = useState<Account[] | Error | null>(null);
  useEffect(() => void call("accounts.list", {}).then(setAccounts, setAccounts), []);
  return accounts;
}

export function quotaLeft({ window, used_percent: used, resets_at: resets }: Quota): string {
  return `${window} quota ${Math.max(0, Math.round(100 - used))}% left${resets ? `, resets ${clock(resets)}` : ""}`;
}

export function allowance({ limited, resets_at: resets, quotas }: Account): string {
  return limited ? `at its limit${resets ? ` until ${clock(resets)}` : ""}` : quotas.map(quotaLeft).join(" · ");
}

/** Moves to another account, agent or machine that this page has asked for, and what is left of each account. */

import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { call, randomKey, type Takes } from "../api/http";
import type { Account, Noted, Quota, Session } from "../api/types";
import { origin, select } from "./actions";
import { tell } from "./notices";
import { place } from "./place";
import { clock } from "./wording";

interface Moving {
  to: string;
  hangUp: AbortController;
}

/** By session. */
export const moves = signal<ReadonlyMap<string, Moving>>(new Map());

export function tellNotes({ notes }: Noted): void {
  for (const note of notes) tell(note, "note");
}

/** `to` is what the person calls the destination. It throws a refusal, and returns if the move is called off. */
export async function moveTo(session: Session, to: string, where: Omit<Takes<"sessions.switch">, "session">) {
  const hangUp = new AbortController();
  moves.value = new Map(moves.value).set(session.id, { to, hangUp });
  try {
    const params = { session: session.id, ...where, key: randomKey(), origin: origin() };
    const moved = await call("sessions.switch", params, hangUp.signal);
    if (place.peek() === `session/${session.id}`) select(moved);
    tell(`Moved ${moved.name} to ${to}.`);
    tellNotes(moved);
  } catch (error) {
    if (!hangUp.signal.aborted) throw error;
    tell(`Called off the move of ${session.name}, unless it had begun.`);
  } finally {
    moves.value = new Map([...moves.value].filter(([id]) => id !== session.id));
  }
}

export function callOff(session: Session): void {
  moves.peek().get(session.id)?.hangUp.abort();
}

/** Empty unless it is being moved, from here or from elsewhere. */
export function progressOf(session: Session): string {
  const to = moves.value.get(session.id)?.to;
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

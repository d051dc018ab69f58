/** Keys and interrupts say what the person saw, and expire, so that none lands on what came later. */

import { call, Refusal } from "../api/http";
import type { Session } from "../api/types";
import { attempt } from "./notices";
import { requests } from "./sessions";

/** The daemon gives a stamp as long again. Neither side compares its clock with the other's. */
const STAMPED_WITHIN = 3000;

let queue: Promise<unknown> = Promise.resolve();

/** The id of the request that the page shows for the session, or "" if it shows none. */
export function shownRequest(session: string): string {
  return requests.value.find((request) => request.session === session)?.id ?? "";
}

/** One at a time, since two calls may overtake each other. */
function sendPromptly(operation: string, session: Session, params: object): void {
  const pressedAt = Date.now();
  const send = async () => {
    const stamp = await call<number>("sessions.stamp", { session: session.id });
    if (Date.now() - pressedAt > STAMPED_WITHIN) {
      throw new Refusal("timeout", "Nothing was done: the connection stalled. Look, then press again.");
    }
    await call(operation, { session: session.id, stamp, ...params });
  };
  queue = queue.then(() => attempt(send()));
}

/** It needs no seat. */
export function press(session: Session, keys: string[], request = shownRequest(session.id)): void {
  sendPromptly("sessions.keys", session, { keys, request });
}

export function interrupt(session: Session): void {
  sendPromptly("sessions.interrupt", session, { turn: session.turn ?? "" });
}

/** Keys and interrupts name the request or turn that was shown, and expire, so that none applies to a later one. */

import { call, Refusal } from "../api/http";
import type { Session } from "../api/types";
import { attempt } from "./notices";
import { requests } from "./sessions";

/** The daemon accepts a stamp for another 3 s. Neither side compares its clock with the other's. */
const STAMPED_WITHIN = 3000;

let queue: Promise<unknown> = Promise.resolve();

/** The id of the request that the page shows for the session, or "" if it shows none. */
export function shownRequest(session: string): string {
  return agentsRequest(session) || (requests.value.find((request) => request.session === session)?.id ?? "");
}

/** The same, but never its sandbox's or one about a usage limit, which no key can answer. */
export function agentsRequest(session: string): string {
  return requests.value.find((one) => one.session === session && !one.address && !one.about)?.id ?? "";
}

/** One at a time, since two calls may overtake each other. */
function sendPromptly(session: Session, sendWith: (stamp: number) => Promise<unknown>): void {
  const pressedAt = Date.now();
  const send = async () => {
    const stamp = await call("sessions.stamp", { session: session.id });
    if (Date.now() - pressedAt > STAMPED_WITHIN) {
      throw new Refusal("timeout", "Nothing was done: the connection stalled. Look, then press again.");
    }
    await sendWith(stamp);
  };
  queue = queue.then(() => attempt(send()));
}

/** Works without being the terminal's driver. */
export function press(session: Session, keys: string[], request = agentsRequest(session.id)): void {
  sendPromptly(session, (stamp) => call("sessions.keys", { session: session.id, stamp, keys, request }));
}

export function interrupt(session: Session): void {
  const turn = session.turn ?? "";
  sendPromptly(session, (stamp) => call("sessions.interrupt", { session: session.id, stamp, turn }));
}

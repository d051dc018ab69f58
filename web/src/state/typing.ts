/** Which keys go to a terminal. None goes to a screen that was not shown, and none is dropped without a word. */

import { tell } from "./notices";

/** Longer than the gaps within a line that is being typed. */
const PAUSE = 700;

let droppedAt = -Infinity;
let lastReason = "";

/** Keys are dropped from now until the typist pauses: the rest of a line must not arrive without its start. */
export function stopKeys(reason: string): void {
  [droppedAt, lastReason] = [performance.now(), reason];
}

export function dropKeys(reason: string): void {
  stopKeys(reason);
  tell(`Some keys were not typed: ${reason}.`, "problem");
}

/** `obstacle` says why the terminal takes no keys now, or is empty. */
export function admitsKey(obstacle: string): boolean {
  const reason = obstacle || (performance.now() - droppedAt < PAUSE ? lastReason : "");
  if (reason) dropKeys(reason);
  return !reason;
}

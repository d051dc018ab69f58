/** Each session's review comment that has not been sent. It outlives a reload. */

import { call, randomKey } from "../api/http";
import type { Origin } from "../api/types";
import { commentOn, type Line } from "./patch";
import { storedForm } from "./stored";

export interface Comment {
  path: string;
  /** As it was when it was picked. The work may have changed since. */
  line: Line;
  text: string;
  /** Changes with every edit, so that sending again after a lost answer makes no second turn. */
  key: string;
}

/** By session. */
const { fields, edit } = storedForm<Record<string, Comment | undefined>>("comments", {});
export const comments = fields;

/** What was written follows to another line, so that a stray tap loses nothing. */
export function pickLine(session: string, path: string, line: Line): void {
  edit({ [session]: { text: comments.peek()[session]?.text ?? "", path, line, key: randomKey() } });
}

export function writeComment(session: string, text: string): void {
  const comment = comments.peek()[session];
  if (comment) edit({ [session]: { ...comment, text, key: randomKey() } });
}

export function dropComment(session: string): void {
  edit({ [session]: undefined });
}

export async function sendComment(session: string, { path, line, text, key }: Comment, origin: Origin): Promise<true> {
  await call("turns.send", { session, text: commentOn(path, line, text), key, origin });
  if (comments.peek()[session]?.key === key) dropComment(session); // What was typed meanwhile stays.
  return true;
}

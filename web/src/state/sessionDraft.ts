/** What has been written for a new session and not started. It outlives a reload. */

import { call, Refusal, randomKey, type Takes } from "../api/http";
import type { Noted } from "../api/types";
import { storedForm } from "./stored";

const BLANK = { prompt: "", name: "", model: "", sandbox: "", branch: "", base: "", pullRequest: "" };
const USUAL = { headless: false, worktree: false, host: null, folder: null, sent: null };

export type SessionText = keyof typeof BLANK;

export interface SessionDraft extends Record<SessionText, string> {
  agent: string | null;
  headless: boolean;
  worktree: boolean;
  host: string | null;
  folder: string | null;
  /** It stays when the form is edited, so that starting again after a lost answer makes no second session. */
  key: string;
  /** What was first asked for with that key, as JSON. */
  sent: string | null;
}

export const { fields: sessionDraft, edit: editSession } = storedForm<SessionDraft>("new session", {
  ...BLANK,
  ...USUAL,
  agent: null,
  key: randomKey(),
});

/** With no message there is little to lose, so the form starts afresh, on the machine that is being looked at. */
export function openSessionDraft(host: string | null): void {
  if (!sessionDraft.peek().prompt.trim()) editSession({ ...BLANK, ...USUAL, host, key: randomKey() });
}

/** The properties of a field that holds this part of the draft. */
export function boundTo(name: SessionText) {
  const onInput = (event: Event) => editSession({ [name]: (event.currentTarget as HTMLInputElement).value });
  return { name, value: sessionDraft.value[name], onInput };
}

type Asked = Omit<Takes<"sessions.new">, "key" | "origin">;

/** Throws, and keeps the draft, unless the session that it returns is the one that was `asked` for. */
export async function startSession(asked: Asked, origin: Takes<"sessions.new">["origin"]): Promise<Noted> {
  const { key, sent, prompt } = sessionDraft.peek();
  const beginAnew = () => editSession({ key: randomKey(), sent: null });
  editSession({ sent: sent ?? JSON.stringify(asked) });
  const session = await call("sessions.new", { ...asked, key, origin }).catch((error: Refusal) => {
    if (error.code === "conflict") beginAnew(); // The key may lead to a session that has ended.
    if (error.code !== "unreachable") throw error;
    throw new Refusal(error.code, `${error.message} Press Start again: the session is started only once.`);
  });
  beginAnew();
  if (session.repeated && sent !== JSON.stringify(asked)) {
    throw new Error(`the session ${session.name} had been started before your last changes. Start makes this one too.`);
  }
  if (sessionDraft.peek().prompt === prompt) editSession(BLANK); // What was typed meanwhile is for the next one.
  return session;
}

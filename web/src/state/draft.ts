/** What has been written to a session and not sent. It outlives a reload, and is the same in every tab. */

import { type Signal, signal } from "@preact/signals";
import { comments } from "./comments";
import { sessionDraft } from "./sessionDraft";
import { store, stored, storedUnder } from "./stored";
import { taskDraft } from "./taskDraft";

export interface Message {
  text: string;
  /** The paths of uploads. */
  files: string[];
}

export interface Draft extends Message {
  /** Until the next edit: why messages have come back, and how much of the text's start they are. */
  returned?: { why: string; length: number };
}

const drafts = new Map<string, Signal<Draft>>();

function read(session: string): Draft {
  return stored<Draft>(`draft ${session}`) ?? { text: "", files: [] };
}

addEventListener("storage", ({ key }) => {
  for (const [session, draft] of drafts) if (key === `draft ${session}`) draft.value = read(session);
});

export function draftOf(session: string): Signal<Draft> {
  const draft = drafts.get(session) ?? signal(read(session));
  drafts.set(session, draft);
  return draft;
}

/** For a browser that is no longer paired, and may next be paired under another name. */
export function unsentTexts(): string[] {
  const sent = storedUnder("message").map((key) => stored<Message & { phase: string }>(`message ${key}`));
  return [
    ...sent.flatMap((message) => (message && message.phase !== "arrived" ? message.text : [])),
    ...storedUnder("draft").map((session) => draftOf(session).value.text),
    ...Object.values(comments.value).map((comment) => comment?.text ?? ""),
    sessionDraft.value.prompt,
    taskDraft.value.prompt,
  ].filter(Boolean);
}

export function edit(session: string, change: Partial<Draft>): void {
  const draft = draftOf(session);
  const { text, files } = draft.peek();
  draft.value = { text, files, ...change };
  store(`draft ${session}`, draft.value.text || draft.value.files.length ? draft.value : null);
}

/** It goes after those that have come back already, and before what has been typed since. */
export function restore(session: string, message: Message, why: string): void {
  const { text, files, returned } = draftOf(session).peek();
  const lines = (...parts: string[]) => parts.filter(Boolean).join("\n");
  const earlier = text.slice(0, returned?.length ?? 0);
  const start = lines(earlier, message.text);
  edit(session, {
    text: lines(start, text.slice(earlier ? earlier.length + 1 : 0)),
    files: [...new Set([...message.files, ...files])],
    returned: { why, length: start.length },
  });
}

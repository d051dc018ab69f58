/** What has been written to a session and not sent. It outlives a reload. */

import { type Signal, signal } from "@preact/signals";
import { randomKey } from "../api/http";
import { taskDraft } from "./taskDraft";

export interface Draft {
  text: string;
  /** The paths of uploads. */
  files: string[];
  /** Changes with every edit, so that sending again after a lost answer makes no second turn. */
  key: string;
}

const drafts = new Map<string, Signal<Draft>>();

export function draftOf(session: string): Signal<Draft> {
  const stored = () => JSON.parse(localStorage.getItem(`draft ${session}`) ?? '{"text": "", "files": [], "key": ""}');
  const draft = drafts.get(session) ?? signal<Draft>(stored());
  drafts.set(session, draft);
  return draft;
}

/** For a browser that is no longer paired, and may next be paired under another name. */
export function unsentTexts(): string[] {
  const sessions = Object.keys(localStorage).flatMap((key) => key.match(/^draft (.+)/)?.[1] ?? []);
  return [...sessions.map((session) => draftOf(session).value.text), taskDraft.value.prompt].filter(Boolean);
}

export function edit(session: string, change: Partial<Draft>): void {
  const draft = draftOf(session);
  draft.value = { ...draft.value, ...change, key: randomKey() };
  localStorage.removeItem(`draft ${session}`);
  try {
    if (draft.value.text || draft.value.files.length)
      localStorage.setItem(`draft ${session}`, JSON.stringify(draft.value));
  } catch {
    // Too large to store. It is still here until the tab closes.
  }
}

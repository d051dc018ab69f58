/** What has been written for a new task and not added. It outlives a reload. */

import { signal } from "@preact/signals";
import { randomKey } from "../api/http";

const STORED = "new task";
const BLANK = { prompt: "", name: "", check: "", after: "", at: "", every: "", sandbox: "" };

export type TaskText = keyof typeof BLANK;

export interface TaskDraft extends Record<TaskText, string> {
  agents: string[];
  host: string | null;
  folder: string | null;
  /** It changes only once a task has been added, so that sending again after a lost answer makes no second one. */
  key: string;
}

export const taskDraft = signal<TaskDraft>({
  ...BLANK,
  agents: [],
  host: null,
  folder: null,
  key: randomKey(),
  ...JSON.parse(localStorage.getItem(STORED) ?? "{}"),
});

export function editTask(change: Partial<TaskDraft>): void {
  taskDraft.value = { ...taskDraft.value, ...change };
  try {
    localStorage.setItem(STORED, JSON.stringify(taskDraft.value));
  } catch {
    // Too large to store. It is still here until the tab closes.
  }
}

/** The agents and the place stay, since the next task is likely to want them too. */
export function beginNextTask(): void {
  editTask({ ...BLANK, key: randomKey() });
}

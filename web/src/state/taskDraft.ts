/** What has been written for a new task and not added. It outlives a reload. */

import { randomKey } from "../api/http";
import { storedForm } from "./stored";

const BLANK = { prompt: "", name: "", check: "", after: "", at: "", every: "", sandbox: "" };

export type TaskText = keyof typeof BLANK;

export interface TaskDraft extends Record<TaskText, string> {
  agents: string[];
  host: string | null;
  folder: string | null;
  /** It changes only once a task has been added, so that sending again after a lost answer makes no second one. */
  key: string;
}

export const { fields: taskDraft, edit: editTask } = storedForm<TaskDraft>("new task", {
  ...BLANK,
  agents: [],
  host: null,
  folder: null,
  key: randomKey(),
});

/** The agents and the place stay, since the next task is likely to want them too. */
export function beginNextTask(): void {
  editTask({ ...BLANK, key: randomKey() });
}

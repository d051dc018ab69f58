/** The daemon's tasks, as its events keep them, and how they are put in words. */

import { computed, signal } from "@preact/signals";
import type { Attempt, Task } from "../api/types";
import { hosts } from "./sessions";

/** In the order in which the list shows them. */
export const TASK_STATES = ["blocked", "failed", "ready", "running", "queued", "merged", "cancelled"] as const;

export const tasks = signal<ReadonlyMap<string, Task>>(new Map());
export const tasksForYou = computed(
  () => [...tasks.value.values()].filter(({ state }) => ["blocked", "failed", "ready"].includes(state)).length,
);

export function keepTask(task: Task): void {
  tasks.value = new Map(tasks.value).set(task.id, task);
}

export function dropTask(id: string): void {
  tasks.value = new Map([...tasks.value].filter(([other]) => other !== id));
}

export function called({ host, name }: Task): string {
  return host ? `${host}/${name}` : name;
}

export function isOver({ state }: Task): boolean {
  return state === "merged" || state === "cancelled";
}

export function isStale({ host }: Task): boolean {
  return host !== null && hosts.value.find(({ name }) => name === host)?.state !== "up";
}

/** Why it is in its state, or how it came out. */
export function about({ state, reason, attempts, every }: Task): string {
  if (every) return [`every ${every}`, reason].filter(Boolean).join(", ");
  if (state !== "ready" || reason) return reason;
  if (!attempts[0]?.changes?.files) return "no changes";
  const passed = attempts.filter(({ check }) => check === "passed").length;
  return !passed ? "" : attempts.length > 1 ? `${passed} of ${attempts.length} passed` : "passed";
}

/** Nothing for one that runs, whose figure is that of its last change of state. */
export function timeTaken({ seconds, state }: Attempt): string {
  if (!seconds || state === "running") return "";
  const whole = Math.round(seconds);
  const parts = Object.entries({ h: Math.floor(whole / 3600), m: Math.floor(whole / 60) % 60, s: whole % 60 });
  const said = parts.flatMap(([unit, count]) => (count ? `${count}${unit}` : []));
  return said.slice(0, 2).join(" ") || "0s";
}

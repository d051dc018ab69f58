/** The daemon's sessions and requests, as its events keep them. */

import { computed, signal } from "@preact/signals";
import type { Agent, Request, Session } from "../api/types";

export const sessions = signal<ReadonlyMap<string, Session>>(new Map());
export const requests = signal<readonly Request[]>([]);
export const agents = signal<readonly Agent[]>([]);
export const userHome = signal("");

export function keep(session: Session): void {
  sessions.value = new Map(sessions.value).set(session.id, session);
}

export function drop(id: string): void {
  sessions.value = new Map([...sessions.value].filter(([other]) => other !== id));
}

export function isRunning(session: Session): boolean {
  return session.pid !== null || session.state === "starting";
}

export function wantsAttention(session: Session): boolean {
  return session.unread || session.state === "blocked";
}

export function agentOf(session: Session): Agent | undefined {
  return agents.value.find((agent) => agent.name === session.agent);
}

export interface Workspace {
  cwd: string;
  sessions: Session[];
}

/** One that has ended stays for as long as it is unread, or is the one being looked at. */
export function workspacesOf(all: Iterable<Session>, shown?: string): Workspace[] {
  const byFolder = new Map<string, Session[]>();
  for (const session of [...all].sort((one, other) => one.order - other.order)) {
    if (session.state !== "ended" || session.unread || session.id === shown) {
      byFolder.set(session.cwd, [...(byFolder.get(session.cwd) ?? []), session]);
    }
  }
  return [...byFolder].map(([cwd, sessions]) => ({ cwd, sessions }));
}

export const wanting = computed(() => [...sessions.value.values()].filter(wantsAttention));
export const lost = computed(() => [...sessions.value.values()].filter((session) => session.state === "lost"));

/** The daemon's sessions and requests, as its events keep them. */

import { computed, signal } from "@preact/signals";
import type { AgentInfo, Host, Request, Session, Workspace } from "../api/types";

export const sessions = signal<ReadonlyMap<string, Session>>(new Map());
export const requests = signal<readonly Request[]>([]);
export const agents = signal<readonly AgentInfo[]>([]);
export const workspaceRecords = signal<ReadonlyMap<string, Workspace>>(new Map());
export const hosts = signal<readonly Host[]>([]);
export const userHome = signal("");
/** This device may only read. The daemon enforces that; the page only hides what would be refused. */
export const viewOnly = signal(false);

export function keep(session: Session): void {
  sessions.value = new Map(sessions.value).set(session.id, session);
}

export function drop(id: string): void {
  sessions.value = new Map([...sessions.value].filter(([other]) => other !== id));
}

export function isRunning(session: Session): boolean {
  return session.pid !== null || session.state === "starting";
}

/** A sandbox can ask for an address in any state. Its session is then shown as one that is blocked. */
const asking = computed(() => new Set(requests.value.flatMap(({ address, session }) => (address ? session : []))));

export function needsYou(session: Session): boolean {
  return session.state === "blocked" || asking.value.has(session.id);
}

export function wantsAttention(session: Session): boolean {
  return session.unread || needsYou(session);
}

/** A shell or a command is expected to run anything, so it is never marked as unasked. */
export function reachOf(session: Session): "sandbox" | "unasked" | null {
  if (session.sandbox) return "sandbox";
  const lives = session.state !== "ended" && (isRunning(session) || session.state === "asleep");
  return session.unasked && lives && !["shell", "command"].includes(session.agent) ? "unasked" : null;
}

export function hasCrashed(session: Session): boolean {
  return Boolean(session.service && session.exit_code && !session.closed);
}

export function agentOf(session: Session): AgentInfo | undefined {
  return agents.value.find((agent) => agent.name === session.agent);
}

/** A workspace's sessions, with those of the worktrees that were made from it. */
export interface Group {
  key: string;
  host: string | null;
  root: string;
  sessions: Session[];
  /** By session, how many parents it is listed under. */
  depths: ReadonlyMap<string, number>;
}

export function rootOf(session: Session): string {
  return session.root ?? session.cwd;
}

export function groupOf(session: Session): string {
  return `${session.host ?? ""} ${rootOf(session)}`;
}

/** This machine's come first. One that has ended stays while it is unread, unmerged, or being looked at. */
export function workspacesOf(all: Iterable<Session>, shown?: string): Group[] {
  const groups = new Map<string, Omit<Group, "depths">>();
  const inOrder = (one: Session, other: Session) =>
    (one.host ?? "").localeCompare(other.host ?? "") || one.order - other.order;
  for (const session of [...all].sort(inOrder)) {
    if (
      session.state !== "ended" ||
      session.unread ||
      session.unmerged ||
      hasCrashed(session) ||
      session.id === shown
    ) {
      const key = groupOf(session);
      if (!groups.has(key)) groups.set(key, { key, host: session.host, root: rootOf(session), sessions: [] });
      groups.get(key)?.sessions.push(session);
    }
  }
  return [...groups.values()].map((group) => ({ ...group, ...nested(group.sessions) }));
}

/** Each child comes under its parent, if that is in the same workspace. */
function nested(all: Session[]): Pick<Group, "sessions" | "depths"> {
  const [ids, depths, inOrder] = [new Set(all.map(({ id }) => id)), new Map<string, number>(), [] as Session[]];
  const add = (session: Session, depth: number) => {
    if (depths.has(session.id)) return;
    depths.set(session.id, depth);
    inOrder.push(session);
    for (const child of all) if (child.parent === session.id) add(child, depth + 1);
  };
  // Then the rest, since a host could report a cycle.
  for (const session of [...all.filter(({ parent }) => !ids.has(parent ?? "")), ...all]) add(session, 0);
  return { sessions: inOrder, depths };
}

export const needingAttention = computed(() => [...sessions.value.values()].filter(wantsAttention));
export const lost = computed(() => [...sessions.value.values()].filter((session) => session.state === "lost"));

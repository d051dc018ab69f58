/** Where this tab is. The URL holds it, so that a reload and the back button work. */

import { computed, effect, signal } from "@preact/signals";
import type { Session } from "../api/types";
import { pauseActions } from "./guard";
import { epoch } from "./link";
import { isPhone } from "./preferences";
import { isRunning, sessions, workspacesOf } from "./sessions";
import { followTrail, record } from "./trail";
import { stopKeys } from "./typing";

export type Sheet =
  | "palette"
  | "new"
  | "task"
  | "menu"
  | "stop"
  | "restore"
  | "trust"
  | "shortcuts"
  | "type"
  | "notifications"
  | "move"
  | "fork"
  | "accounts";
export type View = "terminal" | "conversation" | "changes";

/** "", "inbox", "overview", "history", "history/CONVERSATION", "tasks", "tasks/ID" or "session/ID". */
export const place = signal("");
export const sheet = signal<Sheet | null>(null);
export const renaming = signal<string | null>(null);
export const finding = signal(false);
/** For the sessions where the user has chosen one. It outlives a reload. */
export const views = signal<Record<string, View>>(JSON.parse(sessionStorage.getItem("views") ?? "{}"));
/** Counts the times that the user has turned to a session, even to the one shown. Its pane then takes the keyboard. */
export const visits = signal(0);

export const selected = computed(() => sessions.value.get(place.value.replace(/^session\//, "")));
export const workspaces = computed(() => workspacesOf(sessions.value.values(), selected.value?.id));
export const listed = computed(() => workspaces.value.flatMap((workspace) => workspace.sessions));

export function openSheet(which: Sheet | null): void {
  sheet.value = which;
}

export function returnKeyboard(): void {
  visits.value = visits.peek() + 1;
}

export function go(to: string, how: "pushState" | "replaceState" = "pushState"): void {
  if (to !== place.peek()) record(to ? `#/${to}` : "/", how);
  place.value = to;
  returnKeyboard();
}

function settleOn(session: Session | undefined): void {
  go(session && !isPhone.peek() ? `session/${session.id}` : "", "replaceState");
}

export function leave(session: Session): void {
  if (place.peek() !== `session/${session.id}`) return;
  const list = workspacesOf(new Map(sessions.peek()).set(session.id, session).values(), session.id).flatMap(
    (workspace) => workspace.sessions,
  );
  const index = list.findIndex(({ id }) => id === session.id);
  pauseActions(); // A command meant for this session must not apply to the next.
  stopKeys(`${session.name} has gone`);
  settleOn(list[index + 1] ?? list[index - 1]);
}

/** A session that moves to another machine has a new id there. */
function arrivalOf(gone: Session): Session | undefined {
  if (!gone.reason.startsWith("moving to ")) return undefined;
  return [...sessions.peek().values()].findLast(
    ({ name, agent, host, closed }) => name === gone.name && agent === gone.agent && host !== gone.host && !closed,
  );
}

export function followPlace(): void {
  followTrail(() => {
    place.value = location.hash.startsWith("#/") ? location.hash.slice(2) : "";
  });
  effect(() => {
    sessionStorage.setItem("views", JSON.stringify(views.value));
    returnKeyboard();
  });

  const arrived = computed(() => epoch.value > 0);
  effect(() => {
    if (!arrived.value || place.peek()) return;
    const free = listed.peek().filter((session) => !session.driven);
    const session = free.find(isRunning) ?? free[0];
    if (session) settleOn(session);
    else if (listed.peek().length && !isPhone.peek()) go("overview", "replaceState");
  });

  let before: Session | undefined;
  effect(() => {
    const [was, now] = [before, selected.value];
    before = now;
    // These are about the selected session, and must not pass to the one that takes its place.
    if (now?.id !== was?.id && ["menu", "stop", "type", "move", "fork"].includes(sheet.peek() ?? "")) openSheet(null);
    // One that has finished by itself stays, for its last screen to be read.
    const closed = now?.closed && !now.unmerged && was?.state !== "ended";
    if (!was || (now && !(now.id === was.id && closed))) return;
    const moved = place.peek() === `session/${was.id}` && arrivalOf(was);
    if (moved) go(`session/${moved.id}`, "replaceState");
    else leave(was);
  });
}

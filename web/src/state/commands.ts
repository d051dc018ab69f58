/** Every command, once: for the palette, a session's menu, and the keyboard. */

import type { Session } from "../api/types";
import {
  act,
  askToDiscard,
  close,
  fork,
  nudge,
  origin,
  restore,
  resume,
  select,
  selectNeedingAttention,
  show,
  step,
  stopOrAsk,
  viewOf,
  viewsOf,
} from "./actions";
import { allowsAction } from "./guard";
import { interrupt } from "./keys";
import { adopt } from "./moves";
import { tell } from "./notices";
import { finding, go, renaming, selected, sheet } from "./place";
import { isDark, isMac, sound, theme } from "./preferences";
import { agentOf, hasCrashed, isRunning, lost, sessions, viewOnly } from "./sessions";
import { tasks } from "./tasks";
import { check, openShell, serve, servicesOf } from "./work";

export interface Command {
  label: string;
  run: () => unknown;
  /** The key that runs it together with the chord, as `KeyboardEvent.code` names it. */
  code?: string;
  /** What it acts on, if it cannot be undone. */
  guard?: string;
  /** It changes nothing, so a view-only device has it too. */
  reads?: true;
}

type Maybe = Command | false | undefined;

/** Neither a terminal program nor the browser has a use for these. On a Mac, Option and Shift type letters. */
const CHORD = isMac ? "⌃⇧" : "Alt+Shift+";
const KEY_NAMES: Record<string, string> = { ArrowUp: "↑", ArrowDown: "↓", Slash: "/" };

export function keysOf(code: string): string {
  return CHORD + (KEY_NAMES[code] ?? code.replace("Key", ""));
}

function isOffered(command: Maybe): command is Command {
  return Boolean(command && (command.reads || !viewOnly.value));
}

function setting<Value>(target: { value: Value }, value: NoInfer<Value>): () => void {
  return () => {
    target.value = value;
  };
}

function focus(selector: string): () => void {
  return () => document.querySelector<HTMLElement>(selector)?.focus();
}

export function sessionCommands(session: Session): Command[] {
  const [running, agent, view] = [isRunning(session), agentOf(session), viewOf(session)];
  const otherView = viewsOf(session).find((other) => other !== view && other !== "changes");
  const otherMode = session.mode === "terminal" ? "headless" : "terminal";
  const observed = running && session.mode === "observed";
  const own = running && !observed;
  const [owner, serving] = [sessions.value.get(session.owner ?? ""), servicesOf(session).length > 0];
  const stopping = (verb: string, run: () => unknown) => ({
    guard: session.id,
    run: () => stopOrAsk(verb, session, run),
  });
  const commands: Maybe[] = [
    { label: "Rename", code: "KeyR", run: setting(renaming, session.id) },
    view !== "changes" && { label: `Find in ${view}`, reads: true, code: "KeyF", run: setting(finding, true) },
    otherView && { label: `Show the ${otherView}`, reads: true, code: "KeyV", run: () => show(session, otherView) },
    view !== "changes" &&
      viewsOf(session).includes("changes") && {
        label: "Review changes",
        reads: true,
        code: "KeyG",
        run: () => show(session, "changes"),
      },
    !session.owner && { label: "Open a shell here", code: "KeyE", run: () => openShell(session) },
    tasks.value.has(session.task ?? "") && {
      label: "Go to its task",
      reads: true,
      run: () => go(`tasks/${session.task}`),
    },
    owner && { label: `Go to ${owner.name}`, reads: true, code: "KeyE", run: () => select(owner) },
    viewsOf(session).includes("changes") && { label: "Run the check", run: () => check(session) },
    !session.owner && !session.closed && !serving && { label: "Start services", run: () => serve(session) },
    serving && { label: "Stop services", guard: session.id, run: () => serve(session, true) },
    { label: "Move up", run: () => nudge(session, -1) },
    { label: "Move down", run: () => nudge(session, 1) },
    session.state === "working" && { label: "Interrupt", guard: session.turn ?? "", run: () => interrupt(session) },
    observed && Boolean(session.pane) && { label: "Go to its pane", run: () => act("focus", session) },
    observed && { label: "Adopt", guard: session.id, run: () => adopt(session) },
    own && agent?.resumes && { label: "Put to sleep", guard: session.id, run: () => act("sleep", session) },
    !running && { label: session.state === "asleep" ? "Wake" : "Resume", run: () => resume(session.id) },
    own && { label: "Restart", ...stopping("Restart", () => act("restart", session, { origin: origin() })) },
    Boolean(session.conversation) && agent?.transcripts && { label: "Fork", run: () => fork(session) },
    Boolean(session.conversation) &&
      agent?.transcripts && { label: "Fork with another agent…", run: setting(sheet, "fork") },
    !observed && !agent?.plain && session.agent !== "command" && { label: "Move…", run: setting(sheet, "move") },
    own &&
      agent?.modes.includes("headless") && {
        label: `Switch to ${otherMode}`,
        ...stopping("Switch", () => act("switch", session, { to: otherMode, origin: origin() })),
      },
    !observed &&
      (session.state !== "ended" || hasCrashed(session)) && {
        label: "Close session",
        code: "KeyW",
        ...stopping("Close", () => close(session)),
      },
    !observed &&
      !session.owner &&
      (session.unmerged || (Boolean(session.base) && !session.closed)) && {
        label: "Discard its work",
        run: () => askToDiscard(session),
      },
  ];
  return commands.filter(isOffered);
}

export const toggleTheme = () => setting(theme, isDark.value ? "light" : "dark")();
export const toggleSound = () => setting(sound, sound.value === "on" ? "off" : "on")();

export function allCommands(): Command[] {
  const session = selected.value;
  const commands: Maybe[] = [
    { label: "Command palette", reads: true, code: "KeyK", run: setting(sheet, "palette") },
    { label: "New session", code: "KeyN", run: setting(sheet, "new") },
    { label: "New task", run: setting(sheet, "task") },
    { label: "Next that needs you", reads: true, code: "KeyA", run: selectNeedingAttention },
    { label: "Next session", reads: true, code: "ArrowDown", run: () => step(true) },
    { label: "Previous session", reads: true, code: "ArrowUp", run: () => step(false) },
    { label: "Inbox", reads: true, code: "KeyU", run: () => go("inbox") },
    { label: "Tasks", reads: true, code: "KeyL", run: () => go("tasks") },
    { label: "Overview", reads: true, code: "KeyO", run: () => go("overview") },
    { label: "Search history", reads: true, code: "KeyH", run: () => go("history") },
    session && { label: "Write a message", code: "KeyM", run: focus(".composer textarea") },
    session && { label: "Focus the terminal", reads: true, code: "KeyJ", run: focus(".xterm textarea") },
    ...(session ? sessionCommands(session) : []),
    lost.value.length > 0 && { label: "Restore lost sessions", run: restore },
    { label: `Use the ${isDark.value ? "light" : "dark"} theme`, reads: true, run: toggleTheme },
    theme.value !== "system" && { label: "Follow the system's theme", reads: true, run: setting(theme, "system") },
    { label: `Turn sound ${sound.value === "on" ? "off" : "on"}`, reads: true, run: toggleSound },
    { label: "Accounts and quotas", reads: true, run: setting(sheet, "accounts") },
    { label: "Notifications", run: setting(sheet, "notifications") },
    { label: "Keyboard shortcuts", reads: true, code: "Slash", run: setting(sheet, "shortcuts") },
  ];
  return commands.filter(isOffered);
}

function codeOf(event: KeyboardEvent): string | undefined {
  const { altKey, ctrlKey, metaKey, shiftKey, code } = event;
  if (shiftKey && !metaKey && (isMac ? ctrlKey && !altKey : altKey && !ctrlKey)) return code;
  // Ctrl-K and Ctrl-F belong to the program while its terminal has the keyboard.
  const driven = ":is([data-seat=driver], [data-seat=joining]) .xterm";
  const inTerminal = event.target instanceof Element && event.target.closest(driven);
  const free = isMac ? metaKey : ctrlKey && (shiftKey || !inTerminal);
  return free && !altKey && (code === "KeyK" || code === "KeyF") ? code : undefined;
}

/** For a command that is run by a key. Its button is guarded as any other. */
export function allowsKey({ guard }: Command): boolean {
  if (guard === undefined || allowsAction()) return true;
  tell("That came too soon after the last action, so nothing was done.");
  return false;
}

export function onShortcut(event: KeyboardEvent): void {
  const code = sheet.value ? undefined : codeOf(event);
  const command = code && allCommands().find((command) => command.code === code);
  if (!command) return;
  event.preventDefault();
  event.stopPropagation();
  if ((!event.repeat || code.startsWith("Arrow")) && allowsKey(command)) command.run();
}

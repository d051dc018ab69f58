/** Numbers, times and folders, as a person reads them. */

import { signal } from "@preact/signals";
import type { Session } from "../api/types";
import { rootOf, sessions, userHome, workspaceRecords } from "./sessions";

export const now = signal(Date.now() / 1000);
setInterval(() => {
  now.value = Date.now() / 1000;
}, 1000);

export function age(since: number): string {
  const seconds = Math.max(0, Math.floor(now.value - since));
  for (const [unit, length] of Object.entries({ d: 86400, h: 3600, m: 60 })) {
    if (seconds >= length) return `${Math.floor(seconds / length)}${unit}`;
  }
  return `${seconds}s`;
}

export function clock(moment: number): string {
  const day = Math.abs(moment - now.peek()) > 72_000 ? ({ month: "short", day: "numeric" } as const) : {};
  return new Date(moment * 1000).toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

export function count(value: number): string {
  return Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format(value);
}

export function shortPath(path: string): string {
  return `${path}/`.startsWith(`${userHome.value}/`) ? `~${path.slice(userHome.value.length)}` : path;
}

export function lastName(path: string): string {
  return shortPath(path).split("/").at(-1) || path;
}

/** The name of the workspace at a folder, on this machine or another. */
export function workspaceName(root: string, host: string | null): string {
  const known = host ? undefined : [...workspaceRecords.value.values()].find(({ path }) => path === root);
  return known && root !== userHome.value ? known.name : lastName(root);
}

export function placeOf(session: Session): string {
  return (session.host ? `${session.host}: ` : "") + workspaceName(rootOf(session), session.host);
}

export function plural(number: number, thing: string): string {
  return `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;
}

export function some(names: string[], most = 3): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** What is approved must not hide or reorder part of itself, so controls and invisible marks are spelt out. */
export function escaped(text: string): string {
  const hidden = /(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu;
  return text.replaceAll("\r\n", "\n").replace(hidden, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/** Empty unless it is a fork. */
export function forkOf({ fork_of: id }: Session): string {
  const source = sessions.value.get(id ?? "");
  return source ? `fork of ${source.name}` : id ? "a fork" : "";
}

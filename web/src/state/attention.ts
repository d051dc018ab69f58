/** Getting the user's attention: the tab's title and icon, the app's badge, and a chime. */

import { effect } from "@preact/signals";
import { call } from "../api/http";
import type { Session } from "../api/types";
import { epoch } from "./link";
import { selected } from "./place";
import { sound } from "./preferences";
import { needingAttention, sessions, viewOnly } from "./sessions";

/** No chime if the user interacts with the session within this time. */
const GRACE = 1200;

const touched = new Map<string, string>();
let audio: AudioContext | undefined;

function ending(session: Session): string {
  return `${session.id} ${session.since} ${session.unread}`;
}

/** A key, a click or a scroll in the session. An open tab alone does not mark it as read. */
export function touch(session: Session): void {
  if (viewOnly.peek()) return;
  if (touched.get(session.id) === ending(session) || !(session.unread || session.state === "idle")) return;
  touched.set(session.id, ending(session));
  call("sessions.seen", { session: session.id }).catch(() => touched.delete(session.id));
}

function chime(urgent: boolean): void {
  if (!audio) return;
  for (const [index, pitch] of (urgent ? [880, 1175] : [784, 587]).entries()) {
    const at = audio.currentTime + index * 0.14;
    const tone = new OscillatorNode(audio, { frequency: pitch });
    const volume = new GainNode(audio, { gain: 0 });
    volume.gain.setTargetAtTime(0.12, at, 0.005);
    volume.gain.setTargetAtTime(0, at + 0.04, 0.09);
    tone.connect(volume).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.7);
  }
}

function chimeUnlessTouched(announced: Session): void {
  const [now, key] = [sessions.peek().get(announced.id), ending(announced)];
  if (!audio || sound.peek() === "off" || !now || ending(now) !== key || touched.get(now.id) === key) return;
  const chimed: string[] = JSON.parse(localStorage.getItem("chimed") ?? "[]");
  if (chimed.includes(key)) return; // Another tab has chimed.
  localStorage.setItem("chimed", JSON.stringify([key, ...chimed.slice(0, 30)]));
  chime(now.state !== "idle");
}

export function followAttention(): void {
  // A browser lets a page make sound only after a gesture.
  for (const gesture of ["pointerup", "keydown"]) {
    const unlock = () => {
      audio ??= new AudioContext();
      if (audio.state !== "running") void audio.resume();
    };
    addEventListener(gesture, unlock, { capture: true });
  }

  effect(() => {
    const count = needingAttention.value.length;
    document.title = `${count ? `(${count}) ` : ""}${selected.value ? `${selected.value.name} · ` : ""}byre`;
    const [icon, href] = [document.querySelector("link[rel=icon]"), count ? "/icon-attention.svg" : "/icon.svg"];
    if (icon?.getAttribute("href") !== href) icon?.setAttribute("href", href);
    navigator.setAppBadge?.(count).catch(() => {});
  });

  let known = new Set<string>();
  effect(() => {
    const unread = needingAttention.value.filter((session) => session.unread);
    for (const session of epoch.peek() ? unread : []) {
      // The spread keeps two tabs from deciding in the same instant.
      if (!known.has(ending(session))) setTimeout(chimeUnlessTouched, GRACE + Math.random() * 300, session);
    }
    known = new Set(unread.map(ending));
  });
}

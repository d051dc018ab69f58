/** Small pieces that many views share. */

import {
  ChevronLeft,
  Circle,
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CircleX,
  Layers,
  LoaderCircle,
  type LucideIcon,
  Moon,
  Shield,
  ShieldOff,
  TriangleAlert,
  Unplug,
} from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Session } from "../api/types";
import { go } from "../state/place";
import { isPhone } from "../state/preferences";
import { hasCrashed, needsYou, reachOf } from "../state/sessions";
import { age } from "../state/wording";

const STANDINGS = {
  starting: [CircleDashed, "starting"],
  working: [LoaderCircle, "working"],
  blocked: [TriangleAlert, "needs you"],
  idle: [Circle, "idle"],
  unread: [CircleCheck, "unread"],
  background: [Layers, "background"],
  error: [CircleX, "error"],
  asleep: [Moon, "asleep"],
  lost: [Unplug, "lost"],
  ended: [CircleMinus, "ended"],
} as const;

export function Age({ since }: { since: number }) {
  return <span class="age">{age(since)}</span>;
}

/** A command that has failed must not look like work that is done. */
export function shownState(session: Session): Session["state"] {
  if (needsYou(session)) return "blocked";
  return hasCrashed(session) || (session.state === "ended" && session.unread && session.exit_code)
    ? "error"
    : session.state;
}

/** A state is always a sign and a word, never a colour alone. */
export function StateBadge({ session }: { session: Session }) {
  const standing = shownState(session) === "idle" && session.unread ? "unread" : shownState(session);
  const [Icon, usual] = STANDINGS[standing];
  const word = standing === "error" && session.state === "ended" ? `exit ${session.exit_code}` : usual;
  return (
    <span class={`standing ${standing}`} title={session.reason}>
      <Icon size={13} strokeWidth={2.25} class={standing === "working" ? "spin" : ""} />
      {word}
      {session.mode === "observed" && " · observed"}
      <Age since={session.since} />
    </span>
  );
}

const REACHES = {
  sandbox: [Shield, "It runs in a sandbox."],
  unasked: [ShieldOff, "It runs any command without asking, outside a sandbox."],
} as const;

export function Reach({ session }: { session: Session }) {
  const reach = reachOf(session);
  if (!reach) return null;
  const [Icon, meaning] = REACHES[reach];
  return (
    <span class={`reach ${reach}`} title={meaning}>
      <Icon size={12} />
      {reach}
    </span>
  );
}

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  if (!(added || removed)) return null;
  return (
    <span class="tally">
      {added > 0 && <ins>+{added.toLocaleString("en")}</ins>}{" "}
      {removed > 0 && <del>−{removed.toLocaleString("en")}</del>}
    </span>
  );
}

export function IconButton(props: { icon: LucideIcon; label: string; guard?: string; onClick: () => unknown }) {
  return (
    <button
      type="button"
      class="icon-button"
      aria-label={props.label}
      title={props.label}
      data-guard={props.guard}
      onClick={props.onClick}
    >
      <props.icon size={16} />
    </button>
  );
}

/** A message of the daemon's, capitalised, with its `commands` set as code. */
export function Sentence({ text }: { text: string }) {
  const parts = (/^byre\b/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1)).split(/`([^`\n]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

/** Why a form was refused, brought into sight. */
export function FormError({ text }: { text: string }) {
  const paragraph = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => {
    paragraph.current?.scrollIntoView({ block: "nearest" });
  }, [text]);
  return text ? (
    <p class="complaint" role="alert" ref={paragraph}>
      <Sentence text={text} />
    </p>
  ) : null;
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <props.icon size={28} strokeWidth={1.5} class={props.icon === LoaderCircle ? "spin" : ""} />
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

/** `above` is the place that this one is part of. On a phone, every place is part of the list of sessions. */
export function TopBar({ above, children }: { above?: "tasks" | "history"; children: ComponentChildren }) {
  return (
    <header class="top-bar">
      {(above || isPhone.value) && (
        <IconButton icon={ChevronLeft} label={`All ${above ?? "sessions"}`} onClick={() => go(above ?? "")} />
      )}
      {children}
    </header>
  );
}

/** A ref for a field that takes the keyboard when it appears. */
export function useFocused() {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);
  return field;
}

/** A form's handler. */
export function submitting(action: () => unknown) {
  return (event: Event) => {
    event.preventDefault();
    action();
  };
}

import type { Session } from "../api/types";
import { agentsRequest, press } from "../state/keys";
import { openSheet } from "../state/place";

/** What is on each button, its name when spoken, and tmux's name for its key. */
const KEYS = [
  ["Esc", "Esc", "Escape"],
  ["Tab", "Tab", "Tab"],
  ["←", "Left", "Left"],
  ["↑", "Up", "Up"],
  ["↓", "Down", "Down"],
  ["→", "Right", "Right"],
  ["^C", "Ctrl-C", "C-c"],
  ["↵", "Enter", "Enter"],
] as const;

/** The others only move, and may be tapped quickly. */
const GUARDED = ["Escape", "C-c", "Enter"];

export function KeyButtons({ session }: { session: Session }) {
  // A tap must not take the focus, or the phone's keyboard would close.
  const keepFocus = (event: Event) => event.preventDefault();
  const request = agentsRequest(session.id);
  return (
    <div class="key-buttons">
      {KEYS.map(([face, name, key]) => (
        <button
          key={key}
          type="button"
          aria-label={name}
          onMouseDown={keepFocus}
          data-guard={GUARDED.includes(key) ? request : undefined}
          onClick={() => press(session, [key], request)}
        >
          {face}
        </button>
      ))}
      <button type="button" aria-label="Type into the terminal" onClick={() => openSheet("type")}>
        abc
      </button>
    </div>
  );
}

import type { Session } from "../api/types";
import { act } from "../state/actions";
import { openSheet } from "../state/place";

/** What is on each button, its name when spoken, and tmux's name for its key. */
const KEYS = [
  ["Esc", "Escape", "Escape"],
  ["Tab", "Tab", "Tab"],
  ["←", "Left", "Left"],
  ["↑", "Up", "Up"],
  ["↓", "Down", "Down"],
  ["→", "Right", "Right"],
  ["^C", "Ctrl-C", "C-c"],
  ["↵", "Enter", "Enter"],
] as const;

let pressed: Promise<unknown> = Promise.resolve();

/** One at a time, since two requests may overtake each other. It needs no seat. */
export function press(session: Session, ...keys: string[]): void {
  pressed = pressed.then(() => act("keys", session, { keys }));
}

export function KeyButtons({ session }: { session: Session }) {
  // A tap must not take the focus, or the phone's keyboard would close.
  const keepFocus = (event: Event) => event.preventDefault();
  return (
    <div class="key-buttons">
      {KEYS.map(([face, name, key]) => (
        <button key={key} type="button" aria-label={name} onMouseDown={keepFocus} onClick={() => press(session, key)}>
          {face}
        </button>
      ))}
      <button type="button" aria-label="Type into the terminal" onClick={() => openSheet("type")}>
        abc
      </button>
    </div>
  );
}

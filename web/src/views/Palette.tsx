import { Search } from "lucide-preact";
import type { ComponentChild } from "preact";
import { useEffect, useState } from "preact/hooks";
import { select } from "../state/actions";
import { allCommands, keysOf } from "../state/commands";
import { listed } from "../state/place";
import { placeOf } from "../state/wording";
import { Standing } from "./parts";
import { closeThen, Sheet } from "./Sheet";

interface Entry {
  label: string;
  about: string;
  aside: ComponentChild;
  run: () => unknown;
}

function entriesFor(typed: string): Entry[] {
  const entries: Entry[] = [
    ...listed.value.map((session) => ({
      label: session.name,
      about: [placeOf(session), session.title].filter(Boolean).join(" · "),
      aside: <Standing session={session} />,
      run: () => select(session),
    })),
    ...allCommands()
      .filter(({ code }) => code !== "KeyK")
      .map(({ label, code, run }) => ({ label, about: "", aside: code && <kbd>{keysOf(code)}</kbd>, run })),
  ];
  const words = typed.toLowerCase().split(/\s+/);
  const has = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  return entries
    .filter(({ label, about }) => has(`${label} ${about}`))
    .sort((one, other) => Number(has(other.label)) - Number(has(one.label)));
}

export function Palette() {
  const [typed, setTyped] = useState("");
  const [wanted, setWanted] = useState(0);
  const entries = entriesFor(typed);
  const at = Math.min(wanted, entries.length - 1);
  useEffect(() => {
    document.getElementById(`entry-${at}`)?.scrollIntoView({ block: "nearest" });
  }, [at]);

  function onKeyDown(event: KeyboardEvent) {
    const [step, entry] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], entries[at]];
    if (event.isComposing || !entry || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) setWanted((at + step + entries.length) % entries.length);
    else closeThen(entry.run);
  }

  return (
    <Sheet label="Command palette" class="palette">
      <label class="search-field">
        <Search size={16} />
        <input
          role="combobox"
          aria-label="Session or command"
          aria-expanded
          aria-controls="entries"
          aria-activedescendant={`entry-${at}`}
          placeholder="Go to a session, or run a command"
          value={typed}
          onInput={(event) => {
            setTyped(event.currentTarget.value);
            setWanted(0);
          }}
          onKeyDown={onKeyDown}
        />
      </label>
      <div id="entries" role="listbox">
        {entries.map(({ label, about, aside, run }, index) => (
          <button
            key={index}
            id={`entry-${index}`}
            type="button"
            role="option"
            class="item"
            tabIndex={-1}
            aria-selected={index === at}
            onClick={() => closeThen(run)}
          >
            <span class="clipped label">{label}</span>
            <span class="clipped about">{about}</span>
            {aside}
          </button>
        ))}
        {!entries.length && <p class="item about">Nothing matches. Past conversations are under History.</p>}
      </div>
    </Sheet>
  );
}

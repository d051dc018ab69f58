import { Search } from "lucide-preact";
import type { ComponentChild } from "preact";
import { useEffect, useState } from "preact/hooks";
import { select } from "../state/actions";
import { allCommands, allowsKey, type Command, keysOf } from "../state/commands";
import { listed } from "../state/place";
import { placeOf } from "../state/wording";
import { StateBadge } from "./parts";
import { closeThen, Sheet } from "./Sheet";

interface Entry extends Command {
  id: string;
  about: string;
  aside: ComponentChild;
}

function entriesFor(typed: string): Entry[] {
  const entries: Entry[] = [
    ...listed.value.map((session) => ({
      id: session.id,
      label: session.name,
      about: [placeOf(session), session.title].filter(Boolean).join(" · "),
      aside: <StateBadge session={session} />,
      run: () => select(session),
    })),
    ...allCommands()
      .filter(({ code }) => code !== "KeyK")
      .map((command) => ({
        ...command,
        id: command.label,
        about: "",
        aside: command.code && <kbd>{keysOf(command.code)}</kbd>,
      })),
  ];
  const words = typed.toLowerCase().split(/\s+/);
  const has = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  return entries
    .filter(({ label, about }) => has(`${label} ${about}`))
    .sort((one, other) => Number(has(other.label)) - Number(has(one.label)));
}

export function Palette() {
  const [typed, setTyped] = useState("");
  // By its id, since entries come and go with the sessions.
  const [wanted, setWanted] = useState<string>();
  const entries = entriesFor(typed);
  const at = Math.max(
    0,
    entries.findIndex(({ id }) => id === wanted),
  );
  useEffect(() => {
    document.getElementById(`entry-${at}`)?.scrollIntoView({ block: "nearest" });
  }, [at]);

  function onKeyDown(event: KeyboardEvent) {
    const [step, entry] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], entries[at]];
    if (event.isComposing || !entry || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) setWanted(entries[(at + step + entries.length) % entries.length]?.id);
    else if (allowsKey(entry)) closeThen(entry.run);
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
            setWanted(undefined);
          }}
          onKeyDown={onKeyDown}
        />
      </label>
      <div id="entries" role="listbox">
        {entries.map(({ id, label, about, aside, guard, run }, index) => (
          <button
            key={id}
            id={`entry-${index}`}
            type="button"
            role="option"
            class="item"
            tabIndex={-1}
            data-guard={guard}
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

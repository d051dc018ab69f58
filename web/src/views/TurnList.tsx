import { Redo2, Undo2 } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { call, randomKey } from "../api/http";
import type { Session, TurnSummary, Undone } from "../api/types";
import { epoch } from "../state/link";
import { attempt, tell } from "../state/notices";
import { escaped, plural, some } from "../state/wording";
import { Choices } from "./Choices";
import { FormError, Sentence } from "./parts";
import { Sheet } from "./Sheet";

interface Props {
  session: Session;
  /** The turn whose work is shown, or null for all of it. */
  shown: number | null;
  onShow: (turn: number | null) => void;
  onChanged: () => void;
}

interface Planned {
  verb: "undo" | "redo";
  params: { session: string; to?: number };
  result: Undone;
}

function labelOf({ number, prompt, changes, undone }: TurnSummary): string {
  const size = changes.files ? `${plural(changes.files, "file")} +${changes.added} −${changes.removed}` : "no changes";
  return `Turn ${number}${undone ? " (undone)" : ""} · ${size} · ${escaped(prompt).slice(0, 60)}`;
}

/** Chooses one turn's work to look at, and takes turns back. */
export function TurnList({ session, shown, onShow, onChanged }: Props) {
  const [turns, setTurns] = useState<TurnSummary[]>([]);
  const [planned, setPlanned] = useState<Planned | null>(null);
  useEffect(() => {
    const stop = new AbortController();
    // If there is no repository, the diff says so.
    call("sessions.turns", { session: session.id }, stop.signal).then(setTurns, () => {});
    return () => stop.abort();
  }, [session.id, session.state, session.turn, JSON.stringify(session.changes), epoch.value, !planned]);

  async function plan(verb: Planned["verb"], more: { to?: number } = {}) {
    const params = { session: session.id, ...more };
    const result = await attempt(call(`sessions.${verb}`, { ...params, dry_run: true }));
    if (result) setPlanned({ verb, params, result });
  }

  if (!turns.length) return null;
  return (
    <div class="review-bar turn-list">
      <select
        aria-label="Turn"
        value={shown ?? ""}
        onChange={(event) => onShow(Number(event.currentTarget.value) || null)}
      >
        <option value="">All of its work</option>
        {[...turns].reverse().map((turn) => (
          <option key={turn.number} value={turn.number}>
            {labelOf(turn)}
          </option>
        ))}
      </select>
      <button type="button" class="button" data-acts onClick={() => plan("undo", shown ? { to: shown - 1 } : {})}>
        <Undo2 size={15} /> {shown ? "Undo from here" : "Undo"}
      </button>
      {turns.some(({ undone }) => undone) && (
        <button type="button" class="button" data-acts onClick={() => plan("redo")}>
          <Redo2 size={15} /> Redo
        </button>
      )}
      {planned && (
        <Undoing
          {...planned}
          onDone={() => {
            setPlanned(null);
            onChanged();
          }}
        />
      )}
    </div>
  );
}

function Undoing({ verb, params, result, onDone }: Planned & { onDone: () => void }) {
  const [problem, setProblem] = useState("");
  const key = useMemo(randomKey, []);
  const word = verb === "undo" ? "Undo" : "Redo";
  const turns = `turn${result.turns.length > 1 ? "s" : ""} ${result.turns.join(", ")}`;

  async function carryOut() {
    try {
      const done = await call(`sessions.${verb}`, { ...params, plan: result.plan, key });
      tell(`${verb === "undo" ? "Undid" : "Redid"} ${turns}.`);
      for (const note of done.notes) if (!result.notes.includes(note)) tell(note, "note");
      onDone();
    } catch (error) {
      setProblem((error as Error).message);
    }
  }

  return (
    <Sheet label={word} onClose={onDone}>
      <h2>
        {word} {turns}?
      </h2>
      <p>
        {result.files.length ? `This changes ${escaped(some(result.files, 12))}.` : "No file changes."}
        {result.commit && ` The branch moves to ${result.commit.slice(0, 7)}.`} {verb === "undo" ? "Redo" : "Undo"}{" "}
        reverses it.
      </p>
      {result.warnings.map((warning) => (
        <p key={warning} class="clash">
          <Sentence text={`${warning}.`} />
        </p>
      ))}
      {result.notes.map((note) => (
        <p key={note} class="about">
          <Sentence text={`${note}.`} />
        </p>
      ))}
      <FormError text={problem} />
      <Choices onCancel={onDone} onClick={carryOut} guard={result.plan} danger={result.warnings.length > 0}>
        {word}
        {result.warnings.length > 0 && " anyway"}
      </Choices>
    </Sheet>
  );
}

import { restoreAll } from "../state/actions";
import { openSheet } from "../state/place";
import { lost } from "../state/sessions";
import { placeOf, plural } from "../state/wording";
import { closeThen, Sheet } from "./Sheet";

export function Restoring() {
  const sessions = lost.value;
  const guard = sessions.map(({ id }) => id).join();
  return (
    <Sheet label="Restore">
      <h2>Restore {plural(sessions.length, "lost session")}?</h2>
      <ul>
        {sessions.map((session) => (
          <li key={session.id} class="lost-session">
            <b class="clipped">{session.name}</b>
            <span class="about clipped">{placeOf(session)}</span>
            {session.mid_turn && <span class="clash">was in mid-turn</span>}
          </li>
        ))}
      </ul>
      <p>Each waits at its prompt, unless you tell those that were in mid-turn to continue.</p>
      <div class="choices">
        <button type="button" class="button" onClick={() => openSheet(null)}>
          Cancel
        </button>
        <button type="button" class="button" data-guard={guard} onClick={() => closeThen(() => restoreAll(false))}>
          Restore
        </button>
        <button
          type="button"
          class="button primary"
          data-guard={guard}
          onClick={() => closeThen(() => restoreAll(true))}
        >
          Restore and continue
        </button>
      </div>
    </Sheet>
  );
}

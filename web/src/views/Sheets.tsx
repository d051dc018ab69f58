import { Ban } from "lucide-preact";
import { useState } from "preact/hooks";
import { call } from "../api/http";
import type { Session } from "../api/types";
import { act, pendingStop, type Stop } from "../state/actions";
import { allCommands, keysOf, sessionCommands } from "../state/commands";
import { agentsRequest, press } from "../state/keys";
import { attempt } from "../state/notices";
import { openSheet, selected, sheet } from "../state/place";
import { isMac } from "../state/preferences";
import { isRunning } from "../state/sessions";
import { lastName } from "../state/wording";
import { pendingTrust } from "../state/work";
import { Accounts } from "./Accounts";
import { Choices } from "./Choices";
import { Fork, Move } from "./Moving";
import { NewSession } from "./NewSession";
import { NewTask } from "./NewTask";
import { Notifications } from "./Notifications";
import { Palette } from "./Palette";
import { Sentence, submitting } from "./parts";
import { Restoring } from "./Restoring";
import { closeThen, Sheet } from "./Sheet";
import { Commands } from "./WorktreeFields";

const COLOURS = ["red", "yellow", "green", "blue", "purple"] as const;

export function Sheets() {
  const session = selected.value;
  if (sheet.value === "palette") return <Palette />;
  if (sheet.value === "new") return <NewSession />;
  if (sheet.value === "task") return <NewTask />;
  if (sheet.value === "notifications") return <Notifications />;
  if (sheet.value === "shortcuts") return <Shortcuts />;
  if (sheet.value === "menu" && session) return <Menu session={session} />;
  if (sheet.value === "stop" && pendingStop.value) return <Stopping {...pendingStop.value} />;
  if (sheet.value === "move" && session) return <Move session={session} />;
  if (sheet.value === "fork" && session) return <Fork session={session} />;
  if (sheet.value === "restore") return <Restoring />;
  if (sheet.value === "accounts") return <Accounts />;
  if (sheet.value === "trust") return <Trusting />;
  if (sheet.value === "type" && session) return <Typing session={session} />;
  return null;
}

function Menu({ session }: { session: Session }) {
  return (
    <Sheet label="Session menu" class="menu">
      {sessionCommands(session).map(({ label, code, guard, run }) => (
        <button key={label} type="button" class="item" data-guard={guard} onClick={() => closeThen(run)}>
          {label}
          {code && <kbd>{keysOf(code)}</kbd>}
        </button>
      ))}
      <div class="swatches">
        {[null, ...COLOURS].map((colour) => (
          <button
            key={colour}
            type="button"
            data-colour={colour}
            aria-label={colour ?? "No colour"}
            title={colour ?? "No colour"}
            aria-pressed={session.colour === colour}
            onClick={() => closeThen(() => act("colour", session, { colour }))}
          >
            {!colour && <Ban size={16} />}
          </button>
        ))}
      </div>
    </Sheet>
  );
}

function Stopping({ verb, session, atStake, run }: Stop) {
  return (
    <Sheet label={`${verb} session`}>
      <h2 class="clipped">
        {verb} {session.name}?
      </h2>
      <p>
        <b>
          <Sentence text={`${atStake}.`} />
        </b>{" "}
        {isRunning(session) && "This stops its program."}
        {session.conversation && " The conversation is kept."}
      </p>
      <Choices onCancel={() => openSheet(null)} onClick={() => closeThen(run)} guard={session.id} danger>
        {verb} session
      </Choices>
    </Sheet>
  );
}

function Trusting() {
  if (!pendingTrust.value) return null;
  const { setup, host, run } = pendingTrust.value;
  const commands = Object.values(setup.commands);
  const trust = async () =>
    (await attempt(call("workspaces.trust", { path: setup.repository, host, commands }))) && run();
  return (
    <Sheet label="Trust">
      <h2>Let {lastName(setup.repository)} run these commands?</h2>
      <Commands setup={setup} />
      <Choices onCancel={() => openSheet(null)} onClick={() => closeThen(trust)} guard={commands.join()}>
        Trust them
      </Choices>
    </Sheet>
  );
}

/** A word that could name a key, such as "delete" or "c-c", goes a letter at a time. */
function asText(text: string): string[] {
  return /^(?:[cms]-)*(?:\w{2,8}|.)$/iu.test(text) ? [...text] : [text];
}

/** Types text into an agent's dialog, which a queued message never does. */
function Typing({ session }: { session: Session }) {
  const [text, setText] = useState("");
  const [request] = useState(agentsRequest(session.id)); // The sheet covers any that comes later.
  return (
    <Sheet label="Type into the terminal">
      <form class="choices" onSubmit={submitting(() => closeThen(() => press(session, asText(text), request)))}>
        <input
          aria-label="Text"
          placeholder="Typed as it is, with no Enter"
          autocapitalize="off"
          required
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit" class="button primary">
          Type
        </button>
      </form>
    </Sheet>
  );
}

function Shortcuts() {
  const rows = [
    ...allCommands().flatMap(({ label, code }) => (code ? [[label, keysOf(code)]] : [])),
    ["New line, in a terminal or a message", "Shift+Enter"],
    ["Copy the selection, paste", isMac ? "⌘C, ⌘V" : "Ctrl+C, Ctrl+V"],
  ];
  return (
    <Sheet label="Keyboard shortcuts">
      <h2>Keyboard shortcuts</h2>
      <ul>
        {rows.map(([label, keys]) => (
          <li key={label} class="shortcut">
            {label} <kbd>{keys}</kbd>
          </li>
        ))}
      </ul>
    </Sheet>
  );
}

import { Ellipsis, MessagesSquare, Search, SquareTerminal } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { act, hasBothViews, resume, show, viewOf } from "../state/actions";
import { touch } from "../state/attention";
import { epoch } from "../state/link";
import { finding, openSheet, renaming } from "../state/place";
import { isPhone } from "../state/preferences";
import { agentOf, isRunning, requests } from "../state/sessions";
import { Thread } from "../state/thread";
import { clock, sentence, shortPath } from "../state/wording";
import type { Seat } from "../terminal/viewer";
import { Composer } from "./Composer";
import { Conversation } from "./Conversation";
import { KeyButtons } from "./KeyButtons";
import { IconButton, Standing, submitting, TopBar, useFocused } from "./parts";
import { RequestCard } from "./RequestCard";
import { StatusStrip } from "./StatusStrip";
import { TerminalView } from "./TerminalView";

export function SessionPane({ session }: { session: Session }) {
  const view = viewOf(session);
  const readsTranscript = view === "conversation" && Boolean(agentOf(session)?.transcripts);
  const thread = useMemo(
    () => new Thread(session.id, readsTranscript),
    [readsTranscript, session.conversation, epoch.value],
  );
  useEffect(() => thread.follow(), [thread]);
  const [seat, setSeat] = useState<Seat>("joining");

  // A driver at a desk has the agent's own dialog, which a card would only squeeze.
  const hasDialog = view === "terminal" && seat !== "watcher" && !isPhone.value;
  const open = requests.value.filter(
    (request) => request.session === session.id && !hasDialog && !(request.needs_attach && view === "terminal"),
  );
  const touched = () => touch(session);
  return (
    <div class="pane" onPointerDownCapture={touched} onKeyDownCapture={touched} onWheelCapture={touched}>
      <Heading session={session} />
      <Trouble session={session} />
      {view === "terminal" ? (
        <TerminalView session={session} onSeat={setSeat} />
      ) : (
        <Conversation session={session} thread={thread} />
      )}
      {open.length > 0 && (
        <div class="open-requests">
          {open.map((request) => (
            <RequestCard key={request.id} request={request} />
          ))}
        </div>
      )}
      {view === "terminal" && isPhone.value && isRunning(session) && <KeyButtons session={session} />}
      <Composer session={session} queued={thread.queued.value} leads={view === "conversation"} />
      <StatusStrip session={session} />
    </div>
  );
}

function Heading({ session }: { session: Session }) {
  const view = viewOf(session);
  return (
    <TopBar>
      <div class="heading" data-colour={session.colour}>
        {renaming.value === session.id ? <Renaming session={session} /> : <h2 class="clipped">{session.name}</h2>}
        <Standing session={session} />
        <span class="where clipped">{shortPath(session.cwd)}</span>
      </div>
      {hasBothViews(session) && (
        <div class="segments">
          <button
            type="button"
            aria-label="Terminal"
            aria-pressed={view === "terminal"}
            onClick={() => show(session, "terminal")}
          >
            <SquareTerminal size={15} />
            <span>Terminal</span>
          </button>
          <button
            type="button"
            aria-label="Conversation"
            aria-pressed={view === "conversation"}
            onClick={() => show(session, "conversation")}
          >
            <MessagesSquare size={15} />
            <span>Conversation</span>
          </button>
        </div>
      )}
      {view === "terminal" && !isPhone.value && (
        <IconButton
          icon={Search}
          label="Find in terminal"
          onClick={() => {
            finding.value = !finding.value;
          }}
        />
      )}
      <IconButton icon={Ellipsis} label="Session menu" onClick={() => openSheet("menu")} />
    </TopBar>
  );
}

function Renaming({ session }: { session: Session }) {
  const [name, setName] = useState(session.name);
  const stop = () => {
    renaming.value = null;
  };
  return (
    <form onSubmit={submitting(async () => (await act("rename", session, { name })) && stop())}>
      <input
        ref={useFocused()}
        aria-label="Session name"
        placeholder="Empty for the default"
        value={name}
        onInput={(event) => setName(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Escape" && stop()}
        onBlur={stop}
      />
    </form>
  );
}

const STOPPED: Record<string, [string, string]> = {
  asleep: ["Asleep, to free memory. A message wakes it too.", "Wake"],
  lost: ["This session was lost.", "Resume"],
  ended: ["This session has ended.", "Resume"],
  error: ["This session could not start.", "Try again"],
};

function Trouble({ session }: { session: Session }) {
  const [what, way] = (!isRunning(session) && STOPPED[session.state]) || [];
  if (!what && session.state !== "error") return null;
  return (
    <div class={`trouble ${session.state}`} role="status">
      <span>
        <b>{what ?? "The last turn failed."}</b> {session.state !== "asleep" && sentence(session.reason)}
        {session.resets_at && ` The limit lifts at ${clock(session.resets_at)}.`}
      </span>
      {way && (
        <button type="button" class="button" onClick={() => resume(session.id)}>
          {way}
        </button>
      )}
    </div>
  );
}

import { Ellipsis, FileDiff, MessagesSquare, Search, SquareTerminal, Unplug } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { act, resume, show, viewOf, viewsOf } from "../state/actions";
import { touch } from "../state/attention";
import { useConversation } from "../state/conversation";
import { progressOf } from "../state/moves";
import { finding, openSheet, renaming, sheet, visits } from "../state/place";
import { isPhone } from "../state/preferences";
import { hasCrashed, hosts, isRunning, requests, viewOnly } from "../state/sessions";
import { clock, shortPath } from "../state/wording";
import type { Seat } from "../terminal/viewer";
import { Changes } from "./Changes";
import { Composer } from "./Composer";
import { Conflicts } from "./Conflicts";
import { Conversation } from "./Conversation";
import { KeyButtons } from "./KeyButtons";
import { MoveProgress } from "./Moving";
import { IconButton, Reach, Sentence, StateBadge, submitting, TopBar, useFocused } from "./parts";
import { Queue } from "./Queue";
import { RequestCard } from "./RequestCard";
import { Standing } from "./Standing";
import { StatusStrip } from "./StatusStrip";
import { TerminalView } from "./TerminalView";

const VIEWS = {
  terminal: [SquareTerminal, "Terminal"],
  conversation: [MessagesSquare, "Conversation"],
  changes: [FileDiff, "Changes"],
} as const;

export function SessionPane({ session }: { session: Session }) {
  const view = viewOf(session);
  const conversation = useConversation(session, view === "conversation" ? undefined : 0);
  const [seat, setSeat] = useState<Seat>("joining");

  // A driver at a desk has the agent's own dialog, which a card would only squeeze. byre's own cards float above it.
  const hasDialog = view === "terminal" && seat !== "watcher" && !isPhone.value;
  const own = requests.value.filter((request) => request.session === session.id);
  const ofByre = own.filter(({ address, about }) => address || about);
  const ofAgent = own.filter(
    ({ address, about, needs_attach }) => !(address || about || hasDialog || (needs_attach && view === "terminal")),
  );
  const open = [...ofByre, ...ofAgent];
  const touched = () => touch(session);
  const pane = useKeyboard(view === "terminal" ? ".xterm textarea" : view === "conversation" && ".composer textarea");
  return (
    <div ref={pane} class="pane" onPointerDownCapture={touched} onKeyDownCapture={touched} onWheelCapture={touched}>
      <Heading session={session} />
      <Trouble session={session} />
      {/* Over a terminal it would resize the agent whenever it came or went. The list says it too. */}
      {view === "conversation" && <Conflicts conflicts={session.conflicts} base={session.base} />}
      {view === "conversation" && <Standing session={session} />}
      {view === "terminal" && <TerminalView session={session} onSeat={setSeat} />}
      {view === "conversation" && <Conversation state={conversation} working={session.state === "working"} />}
      {view === "changes" && <Changes session={session} />}
      {open.length > 0 && (
        <div class={`open-requests${hasDialog ? " floating" : ""}`}>
          {open.map((request) => (
            <RequestCard key={request.id} request={request} />
          ))}
        </div>
      )}
      {view === "terminal" && isPhone.value && isRunning(session) && !viewOnly.value && (
        <KeyButtons session={session} />
      )}
      {viewOnly.value ? (
        <div class={`composer${view === "conversation" ? " leads" : ""}`}>
          <Queue session={session.id} queued={conversation.queued.value} />
        </div>
      ) : (
        <Composer session={session} conversation={conversation} leads={view === "conversation"} />
      )}
      <StatusStrip session={session} />
    </div>
  );
}

/** Gives `target` the keyboard at each visit, and when a sheet or a field that had it has gone. */
function useKeyboard(target: string | false) {
  const pane = useRef<HTMLDivElement>(null);
  const covered = Boolean(sheet.value || renaming.value || finding.value);
  const focus = () => {
    if (!target || covered || isPhone.peek()) return;
    pane.current?.querySelector<HTMLElement>(target)?.focus({ preventScroll: true });
  };
  useLayoutEffect(focus, [visits.value, target]);
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("input, textarea")) focus();
  }, [covered]);
  return pane;
}

function Heading({ session }: { session: Session }) {
  const view = viewOf(session);
  return (
    <TopBar>
      <div class="heading" data-colour={session.colour}>
        {renaming.value === session.id ? <Renaming session={session} /> : <h2 class="clipped">{session.name}</h2>}
        <span class="badges">
          <StateBadge session={session} />
          <Reach session={session} />
        </span>
        <span class="where clipped">{session.host ? `${session.host}:${session.cwd}` : shortPath(session.cwd)}</span>
      </div>
      {viewsOf(session).length > 1 && (
        <div class="segments">
          {viewsOf(session).map((one) => {
            const [Icon, label] = VIEWS[one];
            return (
              <button
                key={one}
                type="button"
                aria-label={label}
                aria-pressed={view === one}
                onClick={() => show(session, one)}
              >
                <Icon size={15} />
                <span>{label}</span>
              </button>
            );
          })}
        </div>
      )}
      {view !== "changes" && !isPhone.value && (
        <IconButton
          icon={Search}
          label={`Find in ${view}`}
          onClick={() => {
            finding.value = !finding.value;
          }}
        />
      )}
      {!viewOnly.value && <IconButton icon={Ellipsis} label="Session menu" onClick={() => openSheet("menu")} />}
    </TopBar>
  );
}

function Renaming({ session }: { session: Session }) {
  const [name, setName] = useState(session.name);
  const stop = () => {
    renaming.value = null;
  };
  const save = async () => (name === session.name || (await act("rename", session, { name }))) && stop();
  return (
    <form onSubmit={submitting(save)}>
      <input
        ref={useFocused()}
        aria-label="Session name"
        placeholder="Empty for the default"
        value={name}
        onInput={(event) => setName(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Escape" && stop()}
        onBlur={() => renaming.peek() === session.id && document.hasFocus() && save()}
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
  const host = hosts.value.find(({ name }) => name === session.host);
  if (host?.state === "down") {
    return (
      <div class="trouble error" role="status">
        <Unplug size={15} />
        <span>
          <b>{host.name} cannot be reached.</b> Its agents do not depend on the link, and byre keeps trying.
        </span>
      </div>
    );
  }
  if (progressOf(session)) return <MoveProgress session={session} />;
  const [what, way] =
    (hasCrashed(session) && ["This service has crashed.", "Start again"]) ||
    (!isRunning(session) && STOPPED[session.state]) ||
    [];
  if (!what && session.state !== "error") return null;
  return (
    <div class={`trouble ${session.state}`} role="status">
      <span>
        <b>{what ?? "The last turn failed."}</b> {session.state !== "asleep" && <Sentence text={session.reason} />}
        {session.resets_at && ` The limit lifts at ${clock(session.resets_at)}.`}
      </span>
      {session.resets_at && !way && session.mode !== "observed" && (
        <button type="button" class="button" data-acts onClick={() => openSheet("move")}>
          Move…
        </button>
      )}
      {way && (
        <button type="button" class="button" data-acts onClick={() => resume(session.id)}>
          {way}
        </button>
      )}
    </div>
  );
}

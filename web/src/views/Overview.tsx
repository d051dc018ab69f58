import { useEffect, useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { select } from "../state/actions";
import { useConversation } from "../state/conversation";
import { listed } from "../state/place";
import { wantsAttention } from "../state/sessions";
import { placeOf, plural } from "../state/wording";
import { Viewer } from "../terminal/viewer";
import { NoSessions } from "./NoSessions";
import { Reach, StateBadge, shownState, TopBar } from "./parts";
import { Marks } from "./Standing";

const TILE_TURNS = 3;
const BETWEEN_TILES = 20;

export function Overview() {
  const count = listed.value.length;
  return (
    <>
      <TopBar>
        <h2>Overview</h2>
        {count > 0 && <span class="where">{plural(count, "session")}</span>}
      </TopBar>
      {count ? (
        <div class="scroller">
          <div class="tiles">
            {listed.value.map((session) => (
              <Tile key={session.id} session={session} />
            ))}
          </div>
        </div>
      ) : (
        <NoSessions />
      )}
    </>
  );
}

let lastOpening = Promise.resolve();

/** Opening a terminal takes some 20 ms, so tiles take turns, and the page is drawn in between. */
function inTurn(open: () => void, stop: AbortSignal): void {
  lastOpening = lastOpening.then(async () => {
    if (stop.aborted) return;
    open();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done, BETWEEN_TILES)));
  });
}

/** Only a tile that is in sight has a terminal and a socket. */
function Tile({ session }: { session: Session }) {
  const tile = useRef<HTMLElement>(null);
  const [inSight, setInSight] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((changes) => setInSight(Boolean(changes.at(-1)?.isIntersecting)));
    if (tile.current) observer.observe(tile.current);
    return () => observer.disconnect();
  }, []);
  const Inside = session.mode === "terminal" ? SmallScreen : ConversationTail;
  return (
    <article
      ref={tile}
      class={`tile${wantsAttention(session) ? " needs-attention" : ""}`}
      data-state={shownState(session)}
    >
      <header data-colour={session.colour}>
        <button type="button" class="clipped" onClick={() => select(session)}>
          {session.name}
        </button>
        <span class="where clipped">{placeOf(session)}</span>
        <Reach session={session} />
        <StateBadge session={session} />
      </header>
      <Marks session={session} />
      <div class="inside" inert>
        {inSight && <Inside session={session} />}
      </div>
    </article>
  );
}

function SmallScreen({ session }: { session: Session }) {
  const host = useRef<HTMLDivElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  useEffect(() => {
    const gone = new AbortController();
    inTurn(() => {
      if (!host.current) return;
      const opened = new Viewer(host.current, session, "watch", "tile");
      gone.signal.onabort = () => opened.dispose();
      setViewer(opened);
    }, gone.signal);
    return () => gone.abort();
  }, [session.id]);
  useEffect(() => viewer?.follow(session.pid), [viewer, session.pid]);
  return <div class="screen" ref={host} />;
}

function ConversationTail({ session }: { session: Session }) {
  const { passages } = useConversation(session, TILE_TURNS);
  const said = passages.value?.filter(({ role }) => role !== "thinking" && role !== "tool_result").slice(-6);
  return (
    <div class="last-words">
      {said?.length === 0 && <p class="tool_call">Nothing has been said yet.</p>}
      {said?.map(({ id, role, text, tool }) => (
        <p key={id} class={role}>
          {role === "tool_call"
            ? `${tool} ${text.slice(0, 200).split("\n")[0]?.replace(/^\{$/, "")}`
            : text.slice(-800)}
        </p>
      ))}
    </div>
  );
}

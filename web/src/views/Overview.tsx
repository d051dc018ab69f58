import { useEffect, useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { select } from "../state/actions";
import { useConversation } from "../state/conversation";
import { link } from "../state/link";
import { listed } from "../state/place";
import { isDark } from "../state/preferences";
import { wantsAttention } from "../state/sessions";
import { placeOf, plural } from "../state/wording";
import type { Run } from "../terminal/runs";
import { followThumbnail } from "../terminal/thumbnail";
import { NoSessions } from "./NoSessions";
import { Reach, StateBadge, shownState, TopBar } from "./parts";
import { Marks } from "./Standing";

const TILE_TURNS = 3;
const RESIZED_AFTER = 200;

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

/** Only a tile that is in sight has a socket. */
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
  const [box, setBox] = useState<DOMRectReadOnly>();
  const [rows, setRows] = useState<Run[][]>([]);
  useEffect(() => {
    let timer = 0;
    const observer = new ResizeObserver(([change]) => {
      clearTimeout(timer);
      timer = setTimeout(() => setBox(change?.contentRect), timer && RESIZED_AFTER);
    });
    if (host.current) observer.observe(host.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (box && link.value === "up") return followThumbnail(session.id, box, setRows);
  }, [session.id, session.pid, box, link.value, isDark.value]);
  return (
    <div class="thumbnail" ref={host}>
      {rows.map((runs, row) => (
        <div key={row}>
          {runs.map(({ text, style }, index) =>
            style ? (
              <span key={index} style={style}>
                {text}
              </span>
            ) : (
              text
            ),
          )}
        </div>
      ))}
    </div>
  );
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

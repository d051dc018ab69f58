import { Folder, GitBranch, TriangleAlert } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { move, select } from "../state/actions";
import { renaming, returnKeyboard, selected } from "../state/place";
import { sessions as allSessions, type Group, viewOnly, wantsAttention } from "../state/sessions";
import { forkOf, shortPath, some, workspaceName } from "../state/wording";
import { LineCounts, Reach, StateBadge, shownState } from "./parts";
import { Marks } from "./Standing";

const DRAG_FROM = 5;
const DEEPEST = 3;

interface Drag {
  from: number;
  to: number;
  offset: number;
  height: number;
}

function shiftOf(index: number, { from, to, offset, height }: Drag): number {
  if (index === from) return offset;
  return index > from && index <= to ? -height : index < from && index >= to ? height : 0;
}

/** For a child that is listed in another workspace than its parent. */
function origin(session: Session): string {
  const parent = allSessions.value.get(session.parent ?? "");
  return parent ? ` · from ${parent.name}` : "";
}

/** One workspace's sessions. A mouse drags a row; a finger scrolls, and reorders from the session's menu. */
export function WorkspaceList({ group: { root, host, sessions, depths } }: { group: Group }) {
  const [drag, setDrag] = useState<Drag | null>(null);
  const dragged = useRef(false);

  function grab(down: PointerEvent, session: Session, from: number) {
    dragged.current = false;
    if (down.pointerType === "touch" || down.button !== 0 || viewOnly.value) return;
    const rows = [...((down.currentTarget as HTMLElement).closest("ul")?.children ?? [])];
    const boxes = rows.map((row) => row.getBoundingClientRect());
    const [own, first, last] = [boxes[from], boxes[0], boxes.at(-1)];
    if (!(own && first && last)) return;
    const { height } = own;
    const released = new AbortController();
    let to = from;
    const follow = (event: PointerEvent) => {
      const pulled = event.clientY - down.clientY;
      dragged.current ||= Math.abs(pulled) > DRAG_FROM;
      const offset = Math.max(first.top - own.top, Math.min(last.bottom - own.bottom, pulled));
      // Rows differ in height. It has passed one once its leading edge is beyond that one's middle.
      const isAbove = ({ top, height }: DOMRect, index: number) =>
        index !== from && top + height / 2 < (index < from ? own.top : own.bottom) + offset;
      to = boxes.filter(isAbove).length;
      if (dragged.current) setDrag({ from, to, offset, height });
    };
    const release = (event: PointerEvent) => {
      released.abort();
      setDrag(null);
      if (to !== from && event.type === "pointerup") move(session, to);
      if (dragged.current) returnKeyboard();
      setTimeout(() => {
        dragged.current = false;
      });
    };
    addEventListener("pointermove", follow, released);
    addEventListener("pointerup", release, released);
    addEventListener("pointercancel", release, released);
  }

  const branch = sessions.find((session) => session.branch && !session.base)?.branch;
  return (
    <section aria-label={shortPath(root)}>
      <h2 title={shortPath(root)}>
        <Folder size={13} />
        <span class="clipped">{workspaceName(root, host)}</span>
        {branch && (
          <span class="branch">
            <GitBranch size={12} />
            <span class="clipped">{branch}</span>
          </span>
        )}
      </h2>
      <ul class={drag ? "sorting" : ""}>
        {sessions.map((session, index) => (
          <li
            key={session.id}
            class={drag?.from === index ? "dragged" : ""}
            data-depth={Math.min(depths.get(session.id) ?? 0, DEEPEST)}
            style={{ translate: drag ? `0 ${shiftOf(index, drag)}px` : "" }}
          >
            <button
              type="button"
              class={`row${wantsAttention(session) ? " needs-attention" : ""}`}
              data-colour={session.colour}
              data-state={shownState(session)}
              aria-current={selected.value?.id === session.id}
              onPointerDown={(event) => grab(event, session, index)}
              onClick={() => dragged.current || select(session)}
              onDblClick={() => {
                if (!viewOnly.value) renaming.value = session.id;
              }}
            >
              <span class="name clipped">{session.name}</span>
              {session.unread && <span class="dot" role="img" aria-label="unread" />}
              <StateBadge session={session} />
              <span class="about">
                <span class="clipped">
                  {session.agent}
                  {!depths.get(session.id) && origin(session)}
                  {session.fork_of && ` · ${forkOf(session)}`}
                  {session.title && ` · ${session.title}`}
                </span>
                <Reach session={session} />
              </span>
              {!session.owner && <Work session={session} />}
              <Marks session={session} />
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Work({ session: { base, branch, changes, conflicts } }: { session: Session }) {
  const files = [...new Set(conflicts.flatMap((conflict) => conflict.files))];
  return (
    <>
      {base && (
        <span class="work">
          <GitBranch size={12} />
          <span class="clipped">{branch}</span>
          {changes && <LineCounts {...changes} />}
        </span>
      )}
      {files.length > 0 && (
        <span class="work clash">
          <TriangleAlert size={12} />
          <span class="clipped">conflict in {some(files)}</span>
        </span>
      )}
    </>
  );
}

import type { Terminal } from "@xterm/xterm";
import { Eye } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { finding, returnKeyboard } from "../state/place";
import { isPhone } from "../state/preferences";
import { viewOnly } from "../state/sessions";
import { addFeatures } from "../terminal/features";
import { type Seat, Viewer } from "../terminal/viewer";
import { Find } from "./Find";

export function TerminalView({ session, onSeat }: { session: Session; onSeat: (seat: Seat) => void }) {
  const host = useRef<HTMLDivElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  useLayoutEffect(() => {
    if (!host.current) return;
    // A phone drives only when asked to, since that resizes the session for everyone.
    const viewer = new Viewer(host.current, session, isPhone.peek() ? "watch" : "any");
    addFeatures(viewer, host.current);
    setViewer(viewer);
    return () => {
      finding.value = false;
      viewer.dispose();
    };
  }, [session.id]);
  useLayoutEffect(() => viewer?.follow(session.pid), [viewer, session.pid]);

  const seat = viewer?.seat.value ?? "joining";
  useEffect(() => onSeat(seat), [seat, onSeat]);
  useEffect(() => {
    if (seat === "watcher" && viewer && host.current) return followCursor(viewer.terminal, host.current);
  }, [seat, viewer]);

  return (
    <div class="terminal-view" data-seat={seat}>
      {viewer && seat === "watcher" && <Watching session={session} take={() => viewer.connect("take")} />}
      <div class="screen" ref={host} />
      {viewer && finding.value && <Find session={session} terminal={viewer.terminal} watching={seat === "watcher"} />}
    </div>
  );
}

/** A watcher's screen may be taller than the page. */
function followCursor(terminal: Terminal, host: HTMLElement): () => void {
  let last = -1;
  const listener = terminal.onWriteParsed(() => {
    const row = terminal.buffer.active.cursorY;
    if (row !== last) host.scrollTop = ((row + 4) / terminal.rows) * host.scrollHeight - host.clientHeight;
    last = row;
  });
  return () => listener.dispose();
}

function Watching({ session, take }: { session: Session; take: () => void }) {
  const key = `watching ${session.id}`;
  const [agreed, setAgreed] = useState(() => isPhone.peek() || Boolean(sessionStorage.getItem(key)));
  const agree = () => {
    sessionStorage.setItem(key, "yes");
    setAgreed(true);
    returnKeyboard();
  };
  const takeOver = () => {
    sessionStorage.removeItem(key);
    take();
    returnKeyboard();
  };
  const readBack = () => {
    finding.value = true;
  };
  const asks = session.driven && !agreed && !viewOnly.value;
  return (
    <div class={`watching${asks ? " asks" : ""}`} role="status">
      <Eye size={15} />
      <span>{asks ? "Another viewer drives this session. Take it over?" : "Watching"}</span>
      {asks && (
        <button type="button" class="button" onClick={agree}>
          Just watch
        </button>
      )}
      {!asks && (
        <button type="button" class="button" onClick={readBack}>
          Scrollback
        </button>
      )}
      {!viewOnly.value && (
        <button type="button" class={`button${asks ? " primary" : ""}`} onClick={takeOver}>
          Take over
        </button>
      )}
    </div>
  );
}

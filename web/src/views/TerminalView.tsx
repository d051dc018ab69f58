import { SearchAddon } from "@xterm/addon-search";
import type { Terminal } from "@xterm/xterm";
import { ChevronDown, ChevronUp, Eye, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { epoch } from "../state/link";
import { finding, renaming, sheet } from "../state/place";
import { isDark, isPhone } from "../state/preferences";
import { addFeatures } from "../terminal/features";
import { type Seat, Viewer } from "../terminal/viewer";
import { IconButton, useFocused } from "./parts";

export function TerminalView({ session, onSeat }: { session: Session; onSeat: (seat: Seat) => void }) {
  const host = useRef<HTMLDivElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  useLayoutEffect(() => {
    if (!host.current) return;
    // A phone drives only when asked to, since that resizes the session for everyone.
    const viewer = new Viewer(host.current, session.id, isPhone.peek() ? "watch" : "any");
    addFeatures(viewer, host.current);
    setViewer(viewer);
    return () => {
      finding.value = false;
      viewer.dispose();
    };
  }, [session.id]);
  useLayoutEffect(() => viewer?.connect(), [viewer, session.pid, epoch.value]);

  const seat = viewer?.seat.value ?? "joining";
  useEffect(() => onSeat(seat), [seat, onSeat]);
  const covered = Boolean(sheet.value || renaming.value || finding.value);
  useEffect(() => {
    const writing = document.activeElement?.matches("input, textarea");
    if (seat === "driver" && !covered && !writing && !isPhone.peek()) viewer?.terminal.focus();
  }, [seat, covered, viewer]);
  useEffect(() => {
    if (seat === "watcher" && viewer && host.current) return followCursor(viewer.terminal, host.current);
  }, [seat, viewer]);

  return (
    <div class="terminal-view" data-seat={seat}>
      {viewer && seat === "watcher" && <Watching session={session} take={() => viewer.connect("take")} />}
      <div class="screen" ref={host} />
      {viewer && finding.value && <Find terminal={viewer.terminal} />}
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
  };
  const takeOver = () => {
    sessionStorage.removeItem(key);
    take();
  };
  const asks = session.driven && !agreed;
  return (
    <div class={`watching${asks ? " asks" : ""}`} role="status">
      <Eye size={15} />
      <span>{asks ? "Another viewer drives this session. Take it over?" : "Watching"}</span>
      {asks && (
        <button type="button" class="button" onClick={agree}>
          Just watch
        </button>
      )}
      <button type="button" class={`button${asks ? " primary" : ""}`} onClick={takeOver}>
        Take over
      </button>
    </div>
  );
}

function Find({ terminal }: { terminal: Terminal }) {
  const search = useMemo(() => new SearchAddon(), []);
  const [words, setWords] = useState("");
  const [tally, setTally] = useState("");
  useLayoutEffect(() => {
    terminal.loadAddon(search);
    search.onDidChangeResults(({ resultIndex, resultCount }) =>
      setTally(resultCount ? `${resultIndex + 1 || "?"} of ${resultCount}` : "No match"),
    );
    return () => {
      search.clearDecorations();
      search.dispose();
    };
  }, [terminal, search]);

  const [match, active] = isDark.value ? ["#55481c", "#96701a"] : ["#fbeab0", "#f5c04a"];
  const decorations = {
    matchBackground: match,
    matchOverviewRuler: match,
    activeMatchBackground: active,
    activeMatchColorOverviewRuler: active,
  };
  const earlier = (text = words) => search.findPrevious(text, { decorations });
  const later = () => search.findNext(words, { decorations });
  const stop = () => {
    finding.value = false;
  };
  return (
    <search class="find">
      <input
        ref={useFocused()}
        aria-label="Find"
        placeholder="Find"
        value={words}
        onInput={({ currentTarget: { value } }) => {
          setWords(value);
          earlier(value);
        }}
        onKeyDown={({ key, shiftKey }) => {
          if (key === "Escape") stop();
          else if (key === "Enter") (shiftKey ? later : earlier)();
        }}
      />
      <output>{words && tally}</output>
      <IconButton icon={ChevronUp} label="Earlier match" onClick={() => earlier()} />
      <IconButton icon={ChevronDown} label="Later match" onClick={later} />
      <IconButton icon={X} label="Stop finding" onClick={stop} />
    </search>
  );
}

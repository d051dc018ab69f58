/** Find in a terminal. What has left an agent's screen is often in no scrollback, so its conversation is searched too. */

import { SearchAddon } from "@xterm/addon-search";
import type { Terminal } from "@xterm/xterm";
import { MessagesSquare } from "lucide-preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Session } from "../api/types";
import { show, viewsOf } from "../state/actions";
import { conversationOf } from "../state/conversation";
import { hitsIn, patternOf, soughtNext } from "../state/find";
import { isDark } from "../state/preferences";
import { FindBox } from "./FindBox";
import { showMatch, useHits, useWhole } from "./FindInText";

const SCROLLBACK_LINES = 10_000;

/** A watcher is sent only the screen, so it gets a copy of the scrollback. */
export function Find({ session, terminal, watching }: { session: Session; terminal: Terminal; watching: boolean }) {
  return watching ? <InScrollback session={session} /> : <InTerminal session={session} terminal={terminal} />;
}

function InTerminal({ session, terminal }: { session: Session; terminal: Terminal }) {
  const search = useMemo(() => new SearchAddon(), []);
  const [words, setWords] = useState("");
  const [tally, setTally] = useState("");
  useLayoutEffect(() => {
    terminal.loadAddon(search);
    search.onDidChangeResults(({ resultIndex, resultCount }) =>
      setTally(resultCount ? `${resultIndex + 1 || "?"} of ${resultCount}` : ""),
    );
    return () => {
      search.clearDecorations();
      // A match is a selection, and Ctrl+C would go on copying it.
      terminal.clearSelection();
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
  const onWords = (typed: string) => {
    setWords(typed);
    search.findPrevious(typed, { decorations });
  };
  const step = (by: number) => search[by < 0 ? "findPrevious" : "findNext"](words, { decorations });
  return <AlsoInConversation session={session} words={words} onWords={onWords} tally={tally} step={step} />;
}

function InScrollback({ session }: { session: Session }) {
  const [text, setText] = useState<string | Error>();
  const [words, setWords] = useState("");
  const copy = useRef<HTMLPreElement>(null);
  useEffect(() => {
    call("sessions.read", { session: session.id, lines: SCROLLBACK_LINES }).then(({ text }) => setText(text), setText);
  }, [session.id]);
  const pattern = useMemo(() => patternOf(words), [words]);
  const hits = useMemo(() => hitsIn(typeof text === "string" ? [{ id: "", text }] : [], pattern), [text, pattern]);
  const { hit, tally, step } = useHits(hits, words);
  useLayoutEffect(() => copy.current?.scrollTo(0, copy.current.scrollHeight), [text]);
  useLayoutEffect(() => {
    if (hit && pattern && copy.current) return showMatch(copy.current, pattern, hit.nth);
  }, [hit, pattern]);
  return (
    <>
      <div class="scrollback">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do */}
        <pre ref={copy} tabIndex={0}>
          {text instanceof Error ? text.message : (text ?? "Loading…")}
        </pre>
        <p role="status">A copy of the scrollback. Close Find to watch the live screen again.</p>
      </div>
      <AlsoInConversation session={session} words={words} onWords={setWords} tally={hit ? tally : ""} step={step} />
    </>
  );
}

/** `tally` is empty if the terminal has no match. Enter then goes to the conversation's. */
function AlsoInConversation({ session, ...box }: { session: Session } & Parameters<typeof FindBox>[0]) {
  const { words, tally } = box;
  const has = viewsOf(session).includes("conversation");
  const state = useMemo(() => (has ? conversationOf(session) : null), [has, session.id, session.conversation]);
  useEffect(() => state?.follow(session.id), [state]);
  const [unfinished, items] = [useWhole(state), state?.items.value];
  const count = useMemo(() => hitsIn(items ?? [], patternOf(words)).length, [items, words]);
  const goThere = () => {
    soughtNext.value = words;
    show(session, "conversation");
  };
  return (
    <FindBox
      {...box}
      optional
      tally={tally || (count ? "Scrolled off" : unfinished || "No match")}
      step={(by) => (!tally && (count || (unfinished && words.trim())) ? goThere() : box.step(by))}
    >
      {count > 0 && (
        <button type="button" class="button elsewhere" onClick={goThere}>
          <MessagesSquare size={15} /> {count} in the conversation
        </button>
      )}
    </FindBox>
  );
}

import { CircleX, History as HistoryIcon, LoaderCircle, Search } from "lucide-preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Match } from "../api/types";
import { resume, select } from "../state/actions";
import { soughtNext } from "../state/find";
import {
  type Found,
  found,
  limit,
  pastConversation,
  referenceOf,
  search,
  setWords,
  showMore,
  words,
} from "../state/history";
import { epoch } from "../state/link";
import { finding, go, place } from "../state/place";
import { hosts, isRunning, sessions } from "../state/sessions";
import { shortPath } from "../state/wording";
import { Conversation } from "./Conversation";
import { Age, Empty, IconButton, Sentence, TopBar, useFocused } from "./parts";

const TYPING_PAUSE = 250;

/** How far down the list was, for coming back from a conversation. */
let scrolled = 0;

export function History() {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => scroller.current?.scrollTo(0, scrolled), []);
  const away = hosts.value.filter(({ state }) => state !== "up").map(({ name }) => name);
  useEffect(() => {
    const replaced = new AbortController();
    const timer = setTimeout(() => search(replaced.signal), words.value ? TYPING_PAUSE : 0);
    return () => {
      clearTimeout(timer);
      replaced.abort();
    };
  }, [words.value, limit.value, epoch.value, away.join()]);
  const warnings = found.value instanceof Error ? [] : (found.value?.warnings ?? []);
  const onScroll = () => {
    scrolled = scroller.current?.scrollTop ?? 0;
  };
  return (
    <>
      <TopBar>
        <h2>History</h2>
      </TopBar>
      <div class="scroller" ref={scroller} onScroll={onScroll}>
        <div class="column">
          <label class="search-field">
            <Search size={16} />
            <input
              ref={useFocused()}
              type="search"
              maxLength={1000}
              aria-label="Search history"
              placeholder="Words, a session's name or a branch"
              value={words.value}
              onInput={(event) => setWords(event.currentTarget.value)}
            />
          </label>
          {warnings.map((warning) => (
            <p key={warning} class="caveat">
              {warning}.
            </p>
          ))}
          <Results found={found.value} />
        </div>
      </div>
    </>
  );
}

function Results({ found }: { found: Found | Error | null }) {
  if (!found) return <Empty icon={LoaderCircle} title="Reading your conversations" />;
  if (found instanceof Error) {
    return (
      <Empty icon={CircleX} title="The search failed">
        <p>
          <Sentence text={found.message} />
        </p>
      </Empty>
    );
  }
  const { words, matches, more } = found;
  if (!matches.length) {
    return (
      <Empty icon={HistoryIcon} title={words ? "No conversation matches" : "No conversations yet"}>
        <p>
          {words ? "Try fewer or other words." : "They appear here after their first message, from outside byre too."}
        </p>
      </Empty>
    );
  }
  return (
    <>
      <ul class="matches">
        {matches.map((match) => (
          <Result key={`${match.host} ${match.store} ${match.conversation}`} match={match} />
        ))}
      </ul>
      {more && (
        <p class="caveat">
          These are the newest {matches.length}.{" "}
          <button type="button" class="button" onClick={showMore}>
            Show older ones
          </button>
        </p>
      )}
    </>
  );
}

function Result({ match }: { match: Match }) {
  const { host, cwd, snippet, ranges } = match;
  const read = () => {
    soughtNext.value = [...snippet].slice(...(ranges[0] ?? [0, 0])).join("");
    go(`history/${encodeURIComponent(referenceOf(match))}`);
  };
  const folder = cwd && (host ? `${host}:${cwd}` : shortPath(cwd));
  return (
    <li>
      <div>
        <h3>
          <button type="button" class="clipped" title="Read it" onClick={read}>
            {match.title || "Untitled"}
          </button>
        </h3>
        {snippet && <p>{marked(match)}</p>}
        <p class="about">
          {[match.name, match.agent, match.branch].filter(Boolean).join(" · ")} · <Age since={match.updated} /> ago
          {(folder ?? host) && ` · ${folder ?? host}`}
          {match.live && (runningSession(referenceOf(match)) ? " · running" : " · running outside byre")}
        </p>
      </div>
      <TakeUp reference={referenceOf(match)} live={match.live} />
    </li>
  );
}

function runningSession(reference: string) {
  const session = sessions.value.get(reference);
  return session && isRunning(session) ? session : undefined;
}

function TakeUp({ reference, live }: { reference: string; live: boolean }) {
  const session = runningSession(reference);
  const [resuming, setResuming] = useState(false);
  async function open() {
    if (session) return select(session);
    setResuming(true);
    await resume(reference);
    setResuming(false);
  }
  return (
    <button
      type="button"
      class="button"
      data-acts={session ? undefined : true}
      disabled={resuming || (live && !session)}
      onClick={open}
    >
      {session || live ? "Open" : "Resume"}
    </button>
  );
}

/** Reading it starts nothing. */
export function PastConversation() {
  const reference = useMemo(() => decoded(place.peek().slice("history/".length)), []);
  const state = useMemo(() => pastConversation(reference), [reference]);
  useEffect(() => {
    if (!state.passages.peek()) void state.refresh();
  }, [state, epoch.value]);
  const known = found.value instanceof Error ? [] : (found.value?.matches ?? []);
  const match = known.find((one) => referenceOf(one) === reference);
  const find = () => {
    finding.value = !finding.value;
  };
  return (
    <div class="pane">
      <TopBar above="history">
        <div class="heading">
          <h2 class="clipped">{match?.title || "A past conversation"}</h2>
        </div>
        <IconButton icon={Search} label="Find in conversation" onClick={find} />
        <TakeUp reference={reference} live={Boolean(match?.live)} />
      </TopBar>
      <Conversation state={state} />
    </div>
  );
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function marked({ snippet, ranges }: Match) {
  const letters = [...snippet]; // The ranges count characters, not UTF-16 units.
  const edges = [0, ...ranges.flat(), letters.length];
  return edges.slice(1).map((end, index) => {
    const text = letters.slice(edges[index], end).join("");
    return index % 2 ? <mark key={end}>{text}</mark> : text;
  });
}

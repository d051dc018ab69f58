import { CircleX, History as HistoryIcon, LoaderCircle, Search } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Match } from "../api/types";
import { resume, select } from "../state/actions";
import { sessions } from "../state/sessions";
import { shortPath } from "../state/wording";
import { Age, Empty, Sentence, TopBar, useFocused } from "./parts";

export function History() {
  const [words, setWords] = useState("");
  const [found, setFound] = useState<Match[] | Error>();
  useEffect(() => {
    const replaced = new AbortController();
    const search = async () => {
      const result = await call("history.search", { words, limit: 50 }, replaced.signal).catch((error: Error) => error);
      if (!replaced.signal.aborted) setFound(result);
    };
    const timer = setTimeout(search, words ? 250 : 0);
    return () => {
      clearTimeout(timer);
      replaced.abort();
    };
  }, [words]);
  return (
    <>
      <TopBar>
        <h2>History</h2>
      </TopBar>
      <div class="scroller">
        <div class="column">
          <label class="search-field">
            <Search size={16} />
            <input
              ref={useFocused()}
              type="search"
              maxLength={1000}
              aria-label="Search history"
              placeholder="Search every agent's conversations"
              value={words}
              onInput={(event) => setWords(event.currentTarget.value)}
            />
          </label>
          <Results found={found} words={words} />
        </div>
      </div>
    </>
  );
}

function Results({ found, words }: { found?: Match[] | Error; words: string }) {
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
  if (!found.length) {
    return (
      <Empty icon={HistoryIcon} title={words ? "No conversation matches" : "No conversations yet"}>
        <p>
          {words ? "Try fewer or other words." : "They appear here after their first message, from outside byre too."}
        </p>
      </Empty>
    );
  }
  return (
    <ul class="matches">
      {found.map((match) => (
        <Found key={`${match.agent}:${match.conversation}`} match={match} />
      ))}
    </ul>
  );
}

function Found({ match }: { match: Match }) {
  const session = match.live ? sessions.value.get(match.session ?? "") : undefined;
  const open = () => (session ? select(session) : resume(match.session ?? `${match.agent}:${match.conversation}`));
  return (
    <li>
      <div>
        <h3 class="clipped">{match.title || "Untitled"}</h3>
        {match.snippet && <p>{marked(match)}</p>}
        <p class="about clipped">
          {match.agent} · <Age since={match.updated} /> ago{match.cwd && ` · ${shortPath(match.cwd)}`}
          {match.live && (session ? " · running" : " · running outside byre")}
        </p>
      </div>
      <button type="button" class="button" disabled={match.live && !session} onClick={open}>
        {match.live ? "Open" : "Resume"}
      </button>
    </li>
  );
}

function marked({ snippet, ranges }: Match) {
  const letters = [...snippet]; // The ranges count characters, not UTF-16 units.
  const edges = [0, ...ranges.flat(), letters.length];
  return edges.slice(1).map((end, index) => {
    const text = letters.slice(edges[index], end).join("");
    return index % 2 ? <mark key={end}>{text}</mark> : text;
  });
}

import { SearchAddon } from "@xterm/addon-search";
import type { Terminal } from "@xterm/xterm";
import { ChevronDown, ChevronUp, X } from "lucide-preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { finding } from "../state/place";
import { isDark } from "../state/preferences";
import { IconButton, useFocused } from "./parts";

export function Find({ terminal }: { session: Session; terminal: Terminal }) {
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

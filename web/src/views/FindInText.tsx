/** Find, for text that the page draws itself. */

import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { ConversationState } from "../state/conversation";
import { type Hit, hitsIn, patternOf, rangesIn, soughtNext } from "../state/find";
import { FindBox } from "./FindBox";
import { itemElement } from "./readingPlace";

/** Starts at the newest match, and stays on its match while others are found. */
export function useHits(hits: Hit[], words: string) {
  const [chosen, setChosen] = useState<Hit & { words: string }>();
  const same = hits.findIndex(({ id, nth }) => chosen?.words === words && id === chosen.id && nth === chosen.nth);
  const index = same < 0 ? hits.length - 1 : same;
  const choose = (hit?: Hit) => setChosen(hit && { ...hit, words });
  useLayoutEffect(() => choose(hits[index]), [words, same < 0, hits.length > 0]);
  return {
    hit: hits[index],
    tally: hits.length ? `${index + 1} of ${hits.length}` : "No match",
    step: (by: number) => choose(hits.at((index + by) % hits.length)),
  };
}

/** Marks the matches in an element, and scrolls to the `nth`. Returns what removes the marks. */
export function showMatch(element: Element, pattern: RegExp, nth: number): () => void {
  const ranges = rangesIn(element, pattern);
  const range = ranges[nth] ?? ranges.at(-1);
  // An item may scroll too, inside the conversation.
  for (let box = range?.startContainer.parentElement ?? element.parentElement; box; box = box.parentElement) {
    if (getComputedStyle(box).overflowY !== "auto") continue;
    const [{ top, bottom }, view] = [(range ?? element).getBoundingClientRect(), box.getBoundingClientRect()];
    if (top < view.top + view.height / 5 || bottom > view.bottom) box.scrollTop += top - view.top - view.height / 2;
  }
  if (!("highlights" in CSS)) return () => {};
  CSS.highlights.set("match", new Highlight(...ranges.filter((other) => other !== range).slice(0, 1000)));
  CSS.highlights.set("current-match", new Highlight(...(range ? [range] : [])));
  return () => CSS.highlights.clear();
}

/** What keeps a search of the conversation from being complete, if anything does. */
export function useWhole(state: ConversationState | null): string {
  const [problem, setProblem] = useState("");
  const earlier = state?.earlier.value;
  useEffect(() => {
    if (earlier) state?.loadAll().catch((error: Error) => setProblem(error.message));
  }, [state, earlier]);
  if (!state || (state.passages.value && !earlier)) return "";
  return problem || state.problem.value ? "Not all could be read" : "Searching…";
}

export function FindInConversation(props: {
  state: ConversationState;
  scroller: RefObject<HTMLElement | null>;
  /** The one that the conversation has drawn unfolded. */
  hit?: Hit;
  onHit: (hit?: Hit) => void;
}) {
  const { state, scroller, onHit } = props;
  const [words, setWords] = useState(soughtNext.peek());
  useLayoutEffect(() => {
    soughtNext.value = "";
    return () => onHit(undefined);
  }, []);
  const [pattern, items] = [useMemo(() => patternOf(words), [words]), state.items.value];
  const hits = useMemo(() => hitsIn(items, pattern), [items, pattern]);
  const { hit, tally, step } = useHits(hits, words);
  const unfinished = useWhole(state);

  useLayoutEffect(() => {
    if (hit) state.reveal(hit.id);
    onHit(hit);
  }, [hit?.id, hit?.nth]);
  // Not a layout effect: the conversation first keeps its place among what was revealed.
  useEffect(() => {
    const element = props.hit && scroller.current && itemElement(scroller.current, props.hit.id);
    if (props.hit && element && pattern) return showMatch(element, pattern, props.hit.nth);
  }, [props.hit, pattern]);
  return <FindBox words={words} onWords={setWords} tally={unfinished || tally} step={step} />;
}

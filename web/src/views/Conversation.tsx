import {
  ArrowDown,
  Brain,
  ChevronRight,
  CircleStop,
  CircleX,
  LoaderCircle,
  MessagesSquare,
  Wrench,
} from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ConversationState } from "../state/conversation";
import { type Hit, soughtNext } from "../state/find";
import type { Item } from "../state/items";
import { attempt } from "../state/notices";
import { finding } from "../state/place";
import { Detail } from "./Detail";
import { FindInConversation } from "./FindInText";
import { Markdown } from "./Markdown";
import { Empty, Sentence } from "./parts";
import { useReadingPlace } from "./readingPlace";

export function Conversation({ state, working = false }: { state: ConversationState; working?: boolean }) {
  // While another conversation loads, the last one stays.
  const shown = useRef<Item[] | null>(null);
  if (state.passages.value) shown.current = state.shown.value;
  const scroller = useReadingPlace(state);
  const [hit, setHit] = useState<Hit>();
  const [loading, setLoading] = useState(false);
  useLayoutEffect(() => {
    finding.value = Boolean(soughtNext.peek());
    return () => {
      finding.value = false;
    };
  }, []);

  async function showEarlier() {
    setLoading(true);
    await attempt(state.showEarlier());
    setLoading(false);
  }

  const items = shown.current ?? [];
  return (
    <div class="reading">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do */}
      <section class="conversation" aria-label="Passages" tabIndex={0} ref={scroller}>
        <div class="passages">
          {state.hasEarlier.value && (
            <button type="button" class="button earlier" disabled={loading} onClick={showEarlier}>
              Show earlier turns
            </button>
          )}
          {items.map((item) => (
            <ItemView key={item.id} item={item} found={item.id === hit?.id} />
          ))}
          {working && (
            <div class="busy">
              <LoaderCircle size={14} class="spin" /> Working
            </div>
          )}
          {!items.length && !working && <Nothing state={state} loaded={shown.current !== null} />}
          {items.length > 0 && state.problem.value && (
            <div class="failure" role="status">
              <CircleX size={15} /> <span>There may be more: {state.problem.value}</span>
            </div>
          )}
        </div>
      </section>
      <ToTheEnd state={state} />
      {finding.value && <FindInConversation state={state} scroller={scroller} hit={hit} onHit={setHit} />}
    </div>
  );
}

function ToTheEnd({ state: { place } }: { state: ConversationState }) {
  const jump = () => {
    place.value = null;
  };
  return place.value ? (
    <button type="button" class="button to-the-end" onClick={jump}>
      <ArrowDown size={15} /> Jump to the end
    </button>
  ) : null;
}

function Nothing({ state, loaded }: { state: ConversationState; loaded: boolean }) {
  if (state.problem.value) {
    return (
      <Empty icon={CircleX} title="The conversation cannot be read">
        <p>
          <Sentence text={state.problem.value} />
        </p>
      </Empty>
    );
  }
  if (!loaded) return <Empty icon={LoaderCircle} title="Loading the conversation" />;
  return (
    <Empty icon={MessagesSquare} title="Nothing has been said yet">
      <p>Write the first message below.</p>
    </Empty>
  );
}

function ItemView({ item, found }: { item: Item; found: boolean }) {
  const { id, role, text, outcome } = item;
  if (role === "agent" || role === "user") {
    return (
      <div data-id={id} class={role === "user" ? "prompt" : undefined}>
        {role === "user" ? text : <Markdown text={text} />}
        {item.from_screen && <p class="caveat">Read from the screen, since the agent did not record it.</p>}
      </div>
    );
  }
  if (role !== "error") return <Folded item={item} found={found} />;
  return (
    <div data-id={id} class={outcome === "interrupted" ? "interruption" : "failure"}>
      {outcome === "interrupted" ? <CircleStop size={15} /> : <CircleX size={15} />} <span>{text}</span>
    </div>
  );
}

function Folded({ item, found }: { item: Item; found: boolean }) {
  const [opened, setOpened] = useState(false);
  const [open, thinking] = [opened || found, item.role === "thinking"];
  const mark = item.denied ? "denied" : (item.outcome ?? (item.unfinished && "no result"));
  return (
    <details class="folded" data-id={item.id} open={open} onToggle={(event) => setOpened(event.currentTarget.open)}>
      <summary>
        <ChevronRight size={14} class="chevron" />
        {thinking ? <Brain size={14} /> : <Wrench size={14} />}
        <b>{thinking ? "Thinking" : (item.tool ?? "Result")}</b>
        {!thinking && <code class="clipped">{item.text.slice(0, 200).split("\n")[0]}</code>}
        {mark && <span class="failed">{mark}</span>}
      </summary>
      {open && (thinking ? <Markdown text={item.text} /> : <Detail text={item.text} />)}
      {open && item.result && <pre class="detail result">{item.result}</pre>}
    </details>
  );
}

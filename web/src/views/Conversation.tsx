import { Brain, ChevronRight, CircleStop, CircleX, LoaderCircle, MessagesSquare, Wrench } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Passage, Session } from "../api/types";
import type { ConversationState } from "../state/conversation";
import { Detail } from "./Detail";
import { Markdown } from "./Markdown";
import { Empty, Sentence } from "./parts";

const NEAR_THE_END = 60;

type Item = Passage & { result?: string };

/** A tool's result goes with its call, and thoughts in a row become one. */
function itemsOf(passages: Passage[]): Item[] {
  const items: Item[] = [];
  const calls = new Map<string | null, Item>();
  for (const passage of passages) {
    const [last, call] = [items.at(-1), passage.role === "tool_result" ? calls.get(passage.call) : undefined];
    if (call) {
      call.result = passage.text;
      call.outcome = passage.outcome;
    } else if (passage.role === "thinking" && last?.role === "thinking") {
      last.text += `\n\n${passage.text}`;
    } else if (passage.text.trim() || passage.role === "tool_call") {
      const item = { ...passage };
      items.push(item);
      if (item.role === "tool_call") calls.set(item.call, item);
    }
  }
  return items;
}

export function Conversation({ session, state }: { session: Session; state: ConversationState }) {
  // While another conversation loads, the last one stays.
  const shown = useRef<Passage[] | null>(null);
  shown.current = state.passages.value ?? shown.current;
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    const observer = new ResizeObserver(() => following.current && element.scrollTo(0, element.scrollHeight));
    observer.observe(element);
    observer.observe(element.firstElementChild);
    let top = 0;
    element.onscroll = () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_THE_END;
      // Only the user scrolls up. Text that grows faster than it is followed must not count as that.
      following.current = atEnd || (following.current && element.scrollTop >= top);
      top = element.scrollTop;
    };
    return () => observer.disconnect();
  }, []);

  const items = itemsOf(shown.current ?? []);
  return (
    <div class="conversation" ref={scroller}>
      <div class="passages">
        {state.earlier.value && (
          <button type="button" class="button earlier" onClick={() => state.readEarlier()}>
            Show earlier turns
          </button>
        )}
        {items.map((item) => (
          <PassageView key={item.id} item={item} />
        ))}
        {session.state === "working" && (
          <div class="busy">
            <LoaderCircle size={14} class="spin" /> Working
          </div>
        )}
        {!items.length && session.state !== "working" && <Nothing state={state} loaded={shown.current !== null} />}
      </div>
    </div>
  );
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

function PassageView({ item }: { item: Item }) {
  if (item.role === "agent") return <Markdown text={item.text} />;
  if (item.role === "user") return <div class="prompt">{item.text}</div>;
  if (item.role !== "error") return <Folded item={item} />;
  return (
    <div class={item.outcome === "interrupted" ? "interruption" : "failure"}>
      {item.outcome === "interrupted" ? <CircleStop size={15} /> : <CircleX size={15} />} <span>{item.text}</span>
    </div>
  );
}

function Folded({ item }: { item: Item }) {
  const [open, setOpen] = useState(false);
  const thinking = item.role === "thinking";
  return (
    <details class="folded" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight size={14} class="chevron" />
        {thinking ? <Brain size={14} /> : <Wrench size={14} />}
        <b>{thinking ? "Thinking" : (item.tool ?? "Result")}</b>
        {!thinking && <code class="clipped">{item.text.slice(0, 200).split("\n")[0]}</code>}
        {item.outcome === "failed" && <CircleX size={14} class="failed" aria-label="Failed or denied" />}
      </summary>
      {open && (thinking ? <Markdown text={item.text} /> : <Detail text={item.text} />)}
      {open && item.result && <pre class="detail result">{item.result}</pre>}
    </details>
  );
}

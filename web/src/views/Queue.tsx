/** The messages that a session's agent does not have yet. */

import { ChevronRight, Clock, LoaderCircle, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Turn } from "../api/types";
import { attempt } from "../state/notices";
import { type Outgoing, takeBack, unconfirmed, wholeText } from "../state/outbox";
import { IconButton } from "./parts";

const WHY: Partial<Record<Outgoing["phase"], string>> = {
  new: "waits: the message before it is still being sent",
  slow: "sending: no answer yet",
  unsure: "the connection broke: asking whether it arrived",
};

export function Queue({ session, queued }: { session: string; queued: Turn[] }) {
  const outgoing = unconfirmed(session);
  // A row that came and went with every message would resize the terminal.
  const delayed = outgoing[0]?.phase === "sending" ? [] : outgoing;
  return (
    <div class="queue" role="status">
      {queued.map((turn) => (
        <Queued key={turn.id} turn={turn} />
      ))}
      {delayed.map((message) => (
        <Row key={message.key} text={wholeText(message)} why={WHY[message.phase] ?? ""} busy>
          <IconButton
            icon={X}
            label="Take this message back"
            guard={message.key}
            onClick={() => takeBack(message.key)}
          />
        </Row>
      ))}
    </div>
  );
}

function Queued({ turn }: { turn: Turn }) {
  const [opened, setOpened] = useState(false);
  const [whole, setWhole] = useState<string>();
  useEffect(() => {
    if (opened) void attempt(call("turns.message", { turn: turn.id })).then((found) => setWhole(found?.text));
  }, [opened, turn.id]);
  const cancel = () => attempt(call("turns.cancel", { turn: turn.id }));
  return (
    <Row text={whole ?? turn.prompt} why={turn.waiting && `waits: ${turn.waiting}`} onOpen={() => setOpened(true)}>
      <IconButton icon={X} label="Cancel this message" guard={turn.id} onClick={cancel} />
    </Row>
  );
}

function Row(props: { text: string; why: string; busy?: boolean; onOpen?: () => void; children: ComponentChildren }) {
  const [open, setOpen] = useState(false);
  const toggle = () => {
    setOpen(!open);
    props.onOpen?.();
  };
  return (
    <div class="queued">
      <button type="button" aria-expanded={open} onClick={toggle}>
        <ChevronRight size={14} class="chevron" />
        {props.busy ? <LoaderCircle size={14} class="spin" /> : <Clock size={14} />}
        <span>
          {!open && <b class="clipped">{props.text.slice(0, 200)}</b>}
          <span>{props.why || (open && "queued")}</span>
        </span>
      </button>
      {props.children}
      {open && <pre class="detail">{props.text}</pre>}
    </div>
  );
}

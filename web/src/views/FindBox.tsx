import { ChevronDown, ChevronUp, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { finding } from "../state/place";
import { isPhone } from "../state/preferences";
import { IconButton } from "./parts";

export function FindBox(props: {
  words: string;
  onWords: (words: string) => void;
  tally: string;
  /** To an earlier match, or a later one. */
  step: (by: -1 | 1) => void;
  /** A phone's keyboard would cover what may only have been opened to be read. */
  optional?: boolean;
  children?: ComponentChildren;
}) {
  const { words, step } = props;
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (!isPhone.peek() || !(props.optional || words)) field.current?.focus();
  }, []);
  const stop = () => {
    finding.value = false;
  };
  return (
    <search class="find">
      <input
        ref={field}
        aria-label="Find"
        placeholder="Find"
        value={words}
        onInput={(event) => props.onWords(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.isComposing || !["Escape", "Enter"].includes(event.key)) return;
          event.preventDefault();
          if (event.key === "Escape") stop();
          else step(event.shiftKey ? 1 : -1);
        }}
      />
      <output>{words.trim() && props.tally}</output>
      <IconButton icon={ChevronUp} label="Earlier match" onClick={() => step(-1)} />
      <IconButton icon={ChevronDown} label="Later match" onClick={() => step(1)} />
      <IconButton icon={X} label="Stop finding" onClick={stop} />
      {props.children}
    </search>
  );
}

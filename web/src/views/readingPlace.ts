/** Keeps what is being read where it is, whatever is added above or below. At the end it follows what is added. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { ConversationState } from "../state/conversation";

const NEAR_THE_END = 60;

export function itemElement(scroller: Element, id: string): HTMLElement | null {
  return scroller.querySelector(`[data-id="${CSS.escape(id)}"]`);
}

/** Browsers' own scroll anchoring is off at the very top, where earlier turns are asked for, and Safari has none. */
export function useReadingPlace({ place }: ConversationState) {
  const scroller = useRef<HTMLDivElement>(null);
  const keep = useRef(() => {});
  useLayoutEffect(() => {
    const view = scroller.current;
    if (!view?.firstElementChild) return;
    // Where the place's item began in the content, and how far that was scrolled, when last seen.
    let [itemTop, scrolled] = [view.scrollTop + (place.peek()?.offset ?? 0), view.scrollTop];
    keep.current = () => {
      const at = place.peek();
      const item = at && itemElement(view, at.id);
      // Only the person scrolls up, and the event that says so may be yet to come.
      if (!at && view.scrollTop < scrolled && !isAtEnd(view)) return note();
      if (!at) view.scrollTop = view.scrollHeight;
      else if (item && item.offsetTop !== itemTop) view.scrollTop += item.offsetTop - itemTop;
      [itemTop, scrolled] = [item?.offsetTop ?? itemTop, view.scrollTop];
    };
    const note = () => {
      // Text that grows faster than it is followed does not count as leaving the end.
      const follows = isAtEnd(view) || (!place.peek() && view.scrollTop >= scrolled);
      const items = follows ? [] : [...view.querySelectorAll<HTMLElement>("[data-id]")];
      const item = items.find(({ offsetTop, offsetHeight }) => offsetTop + offsetHeight > view.scrollTop);
      [itemTop, scrolled] = [item?.offsetTop ?? 0, view.scrollTop];
      place.value = item ? { id: item.dataset.id ?? "", offset: itemTop - scrolled } : null;
    };
    view.onscroll = note;
    const observer = new ResizeObserver(() => keep.current());
    observer.observe(view);
    observer.observe(view.firstElementChild);
    const stopWatching = place.subscribe((at) => {
      if (at) return;
      scrolled = 0;
      keep.current();
    });
    return () => {
      observer.disconnect();
      stopWatching();
    };
  }, [place]);
  useLayoutEffect(() => keep.current());
  return scroller;
}

function isAtEnd(view: Element): boolean {
  return view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_THE_END;
}

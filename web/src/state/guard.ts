/**
 * The one guard against acting twice, or on something that the person has not seen.
 *
 * A control whose action cannot be undone has `data-guard`, with what it acts on as the value. It is disabled for a
 * moment when it appears, moves or gets another target, and after any such action. Commands ask `allowsAction`.
 */

/** Longer than the gap in a double tap, and shorter than it takes to read anything. */
const PAUSE = 500;
const MOVED_BY = 4;

interface Control {
  target: string | undefined;
  box: DOMRect;
  readyAt: number;
}

const controls = new WeakMap<Element, Control>();
let pausedUntil = 0;
let timer = 0;

function isReady(element: Element): boolean {
  return performance.now() >= Math.max(pausedUntil, controls.get(element)?.readyAt ?? Infinity);
}

/** With `scrolled`, the person has moved things themselves. */
function survey(scrolled = false): void {
  const now = performance.now();
  let next = Infinity;
  for (const element of document.querySelectorAll<HTMLElement>("[data-guard]")) {
    const [before, box, target] = [controls.get(element), element.getBoundingClientRect(), element.dataset.guard];
    const moved = before && !scrolled && Math.hypot(box.x - before.box.x, box.y - before.box.y) > MOVED_BY;
    const readyAt = !before || moved || before.target !== target ? now + PAUSE : before.readyAt;
    controls.set(element, { target, box, readyAt });
    const waits = Math.max(readyAt, pausedUntil) - now;
    element.setAttribute("aria-disabled", String(waits > 0));
    if (waits > 0) next = Math.min(next, waits);
  }
  clearTimeout(timer);
  if (next < Infinity) timer = setTimeout(survey, next);
}

export function pauseActions(): void {
  pausedUntil = performance.now() + PAUSE;
  survey();
}

/** Every call restarts the pause, so that repeated taps never get through. */
export function allowsAction(): boolean {
  const allowed = performance.now() >= pausedUntil;
  pauseActions();
  return allowed;
}

function onClick(event: MouseEvent): void {
  const element = event.target instanceof Element && event.target.closest("[data-guard]");
  if (!element) return;
  if (!isReady(element)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  pauseActions();
}

/** Whoever types into a form has seen it, and may press Enter at once. */
function onInput({ target }: Event): void {
  if (!(target instanceof HTMLInputElement && target.type === "text")) return;
  for (const element of target.form?.querySelectorAll("[data-guard]") ?? []) {
    const control = controls.get(element);
    if (control) control.readyAt = 0;
  }
  survey();
}

let firstTarget: EventTarget | null = null;

/** A held key repeats only where it went down, and a held Enter only in text. */
function onKeyDown(event: KeyboardEvent): void {
  if (!event.repeat) {
    firstTarget = event.target;
  } else if (event.key !== "Tab" && !event.key.startsWith("Arrow")) {
    const inText = event.target instanceof HTMLTextAreaElement;
    if (event.target === firstTarget && (inText || event.key !== "Enter")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

export function startGuard(): void {
  const capture = { capture: true };
  addEventListener("click", onClick, capture);
  addEventListener("input", onInput, capture);
  addEventListener("keydown", onKeyDown, capture);
  addEventListener("scroll", () => survey(true), capture);
  addEventListener("resize", () => survey(true));
  new MutationObserver((changes) => {
    // A terminal redraws all the time, and moves nothing outside itself.
    if (changes.some(({ target }) => !target.parentElement?.closest(".xterm"))) survey();
  }).observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ["data-guard"] });
}

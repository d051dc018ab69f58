/**
 * The browser's history. An open sheet has an entry of its own, so that Back closes it.
 *
 * When it closes in another way its entry stays, since `history.back()` takes effect later and would undo whatever the
 * sheet went on to do. The next sheet or place reuses that entry, and Back passes over it.
 */

const SHEET = "sheet";

const closers = new Set<() => void>();
let last = { hash: "", isSheet: false };

function note(): void {
  last = { hash: location.hash, isSheet: history.state === SHEET };
}

export function record(url: string, how: "pushState" | "replaceState"): void {
  history[history.state === SHEET ? "replaceState" : how](null, "", url);
  note();
}

/** Until the returned function is called. */
export function closeOnBack(close: () => void): () => void {
  if (history.state !== SHEET) history.pushState(SHEET, "");
  note();
  closers.add(close);
  return () => closers.delete(close);
}

/** Calls `onMove` now, and whenever the browser goes to another entry. */
export function followTrail(onMove: () => void): void {
  note();
  onMove();
  addEventListener("popstate", () => {
    const leftSheet = last.isSheet && last.hash === location.hash;
    if (leftSheet && !closers.size) history.back();
    for (const close of [...closers]) close();
    note();
    onMove();
  });
}

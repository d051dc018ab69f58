/**
 * Gives a terminal its output. A flood is given in short spells, each followed by a frame and a rest, so that a key or
 * a click waits for one spell or one frame at most. Left to itself, xterm.js would keep the page busy throughout.
 */

const SLICE_BYTES = 4 << 10;
/** More slices than this are a flood. An echo or a redraw is never held back. */
const FLOOD_FROM = 16;
/** Less than the 12 ms after which xterm.js pauses by itself. */
const SPELL = 11;
const REST = 30;
const HURRIES_FOR = 3000;

interface Slice {
  bytes: Uint8Array;
  done?: () => void;
}

export class Feed {
  private waiting: Slice[] = [];
  private isBusy = false;
  private hurriesUntil = 0;

  constructor(private terminal: { write(bytes: Uint8Array, done: () => void): void }) {}

  /** Calls `done` once these bytes, and all before them, have been read. */
  write(bytes: Uint8Array, done?: () => void): void {
    let at = 0;
    for (; at + SLICE_BYTES < bytes.length; at += SLICE_BYTES) {
      this.waiting.push({ bytes: bytes.subarray(at, at + SLICE_BYTES) });
    }
    this.waiting.push({ bytes: bytes.subarray(at), done });
    if (!this.isBusy) this.next(performance.now());
  }

  /** Whoever has pressed a key, such as Ctrl+C, is waiting to see what it did. */
  hurry(): void {
    this.hurriesUntil = performance.now() + HURRIES_FOR;
  }

  clear(): void {
    this.waiting = [];
  }

  private next(began: number): void {
    const slice = this.waiting.shift();
    this.isBusy = Boolean(slice);
    if (!slice) return;
    this.terminal.write(slice.bytes, () => {
      slice.done?.();
      const now = performance.now();
      const mayRest = now >= this.hurriesUntil && !document.hidden; // A hidden page gets no frames.
      const rests = mayRest && this.waiting.length > FLOOD_FROM && now - began > SPELL;
      if (rests) requestAnimationFrame(() => setTimeout(() => this.next(performance.now()), REST));
      else this.next(began);
    });
  }
}

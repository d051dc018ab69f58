/**
 * Gives a terminal its output. A flood is given in short spells, each followed by a frame and a rest, so that a key or
 * a click waits for one spell or one frame at most. Left to itself, xterm.js would keep the page busy throughout.
 */

const SLICE_BYTES = 4 << 10;
/** More slices than this are a flood. An echo or a redraw alone is not held back. */
const FLOOD_FROM = 16;
/** It comes in bursts, and is not over when one has been read. */
const FLOOD_LASTS = 500;
/** Less than the 12 ms after which xterm.js pauses by itself. */
const SPELL = 6;
const REST = 20;
const HURRIES_FOR = 3000;

interface Slice {
  bytes: Uint8Array;
  done?: () => void;
}

export class Feed {
  private waiting: Slice[] = [];
  private isBusy = false;
  private floodsUntil = 0;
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
      if (this.waiting.length > FLOOD_FROM) this.floodsUntil = now + FLOOD_LASTS;
      const mayRest = now >= this.hurriesUntil && !document.hidden; // A hidden page gets no frames.
      if (mayRest && now < this.floodsUntil && (now - began > SPELL || !this.waiting.length)) this.rest();
      else this.next(began);
    });
  }

  /** From the end of the next frame, which the first timer waits for. */
  private rest(): void {
    requestAnimationFrame(() => setTimeout(() => setTimeout(() => this.next(performance.now()), REST)));
  }
}

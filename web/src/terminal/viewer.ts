/** An xterm.js terminal that views one session over a WebSocket, and finds it again when that is lost. */

import { effect, signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/xterm";
import { openSocket, randomKey } from "../api/http";
import { shownRequest } from "../state/keys";
import { link } from "../state/link";
import { tell } from "../state/notices";
import { isDark } from "../state/preferences";
import { CELL_WIDTH, colourAnswers, colours, FONT, FONT_SIZE } from "./look";

export type Wish = "any" | "take" | "watch";
export type Seat = "joining" | "driver" | "watcher" | "stopped";
type Message = string | Uint8Array<ArrayBuffer>;
type Told =
  | { type: "seated"; role: Seat }
  | { type: "size"; size: [number, number] }
  | { type: "stopped" }
  | { type: "dropped"; reason: string };

/** It survives a reload but not a duplicated tab, since it is stored only while the page is unloaded. */
const tab = sessionStorage.getItem("tab") ?? randomKey();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

const ACK_BYTES = 256 << 10;
/** A watcher's next frame waits for its ack, so these also set the frame rate. */
const ACK_AFTER = { whole: 20, tile: 300 };
const FONT_SIZES = { smallest: 9, tile: 9.5 };
const encoder = new TextEncoder();

export class Viewer {
  readonly terminal: Terminal;
  readonly seat = signal<Seat>("joining");
  private fit = new FitAddon();
  private socket?: WebSocket;
  /** What the driver typed while its next socket was opening. */
  private held: (() => Message)[] = [];
  /** Keys are timed from this moment, so that the daemon can tell how late they are. */
  private clockStart = 0;
  private retry?: number;
  private resizing?: number;
  private observer: ResizeObserver;
  private stopColouring: () => void;

  constructor(
    private host: HTMLElement,
    readonly session: string,
    private wish: Wish,
    private kind: "whole" | "tile" = "whole",
  ) {
    this.terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: FONT,
      fontSize: kind === "tile" ? FONT_SIZES.tile : FONT_SIZE,
      scrollback: kind === "tile" ? 0 : 10_000,
      cursorInactiveStyle: kind === "tile" ? "none" : "outline",
      macOptionClickForcesSelection: true,
    });
    this.terminal.loadAddon(this.fit);
    this.terminal.loadAddon(new Unicode11Addon());
    this.terminal.unicode.activeVersion = "11";
    this.stopColouring = effect(() => {
      this.terminal.options.theme = colours();
      // Many programs assume a dark background whatever they are told.
      this.terminal.options.minimumContrastRatio = isDark.value ? 1 : 4.5;
      this.order({ type: "colours", answers: colourAnswers() });
    });
    this.terminal.open(host);
    this.terminal.onData((data) => this.type(encoder.encode(data)));
    this.terminal.onBinary((data) => this.type(Uint8Array.from(data, (letter) => letter.charCodeAt(0))));
    this.observer = new ResizeObserver(() => {
      clearTimeout(this.resizing);
      this.resizing = setTimeout(() => this.layOut(), 80);
    });
    this.observer.observe(host);
  }

  connect(wish = this.wish): void {
    this.hangUp();
    this.wish = wish;
    if (wish !== "watch" || this.kind === "tile") this.fillHost();
    const { cols, rows } = this.terminal;
    const socket = openSocket("terminal", { session: this.session, wish, cols, rows, tab, tile: this.kind === "tile" });
    this.socket = socket;
    let [drawn, timer, stopped] = [0, 0, false];
    const acknowledge = () => {
      clearTimeout(timer);
      if (socket === this.socket) this.order({ type: "ack", bytes: drawn });
      drawn = timer = 0;
    };
    // The old screen is kept until now, so that something shows while the daemon is down.
    socket.onopen = () => {
      this.terminal.write("\x1bc");
      this.clockStart = performance.now();
      for (const message of this.held.splice(0)) socket.send(message());
    };
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data === "string") {
        this.hear(JSON.parse(data));
        stopped = this.seat.peek() === "stopped";
        return;
      }
      this.terminal.write(new Uint8Array(data), () => {
        drawn += data.byteLength;
        if (drawn >= ACK_BYTES) acknowledge();
        else timer ||= setTimeout(acknowledge, ACK_AFTER[this.kind]);
      });
    };
    socket.onclose = () => {
      if (stopped) return;
      this.seat.value = "joining";
      this.retry = setTimeout(() => link.peek() === "up" && this.connect(), 1000);
    };
  }

  private hear(told: Told): void {
    if (told.type === "size") {
      this.terminal.resize(...told.size);
    } else if (told.type === "seated") {
      this.seat.value = told.role;
      // Reconnecting must not replace the driver, nor turn a watcher into one.
      this.wish = told.role === "driver" ? "any" : "watch";
      this.order({ type: "colours", answers: colourAnswers() });
    } else if (told.type === "dropped") {
      tell(`Some keys were not typed: ${told.reason}.`, "problem");
      this.clockStart = performance.now();
      this.order({ type: "resume" });
    } else {
      this.seat.value = "stopped";
    }
    this.layOut();
  }

  private fillHost(): void {
    if (this.kind === "whole") this.terminal.options.fontSize = FONT_SIZE;
    this.fit.fit();
  }

  /** A driver resizes the session to the page. A watcher scales the font instead, and pans if that is not enough. */
  private layOut(): void {
    if (this.seat.peek() === "driver" || this.kind === "tile") {
      this.fillHost();
      this.order({ type: "resize", cols: this.terminal.cols, rows: this.terminal.rows });
    } else if (this.seat.peek() !== "joining") {
      const fitting = Math.floor((2 * (this.host.clientWidth - 14)) / this.terminal.cols / CELL_WIDTH) / 2;
      this.terminal.options.fontSize = Math.max(FONT_SIZES.smallest, Math.min(FONT_SIZE, fitting));
    }
  }

  order(order: object): void {
    this.send(() => JSON.stringify(order));
  }

  newLine(): void {
    this.announceKeys();
    this.order({ type: "new_line" });
  }

  /** The daemon drops keys that come late, or that would answer a request which this page had not shown. */
  private announceKeys(): void {
    const [now, request] = [performance.now(), shownRequest(this.session)];
    this.send(() => JSON.stringify({ type: "typed", at: (now - this.clockStart) / 1000, request }));
  }

  private send(message: () => Message): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(message());
    else if (this.socket?.readyState === WebSocket.CONNECTING) this.held.push(message);
  }

  private type(data: Uint8Array<ArrayBuffer>): void {
    if (this.seat.peek() !== "driver") return;
    this.announceKeys();
    for (let at = 0; at < data.length; at += 1 << 16) this.send(() => data.subarray(at, at + (1 << 16)));
  }

  private hangUp(): void {
    clearTimeout(this.retry);
    this.held = [];
    if (!this.socket) return;
    this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
    this.socket = undefined;
  }

  dispose(): void {
    this.hangUp();
    clearTimeout(this.resizing);
    this.observer.disconnect();
    this.stopColouring();
    this.terminal.dispose();
  }
}

/** An xterm.js terminal that views one session over a WebSocket, and finds it again when that is lost. */

import { effect, signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import type { Terminal } from "@xterm/xterm";
import { openSocket, randomKey } from "../api/http";
import type { Session } from "../api/types";
import { shownRequest } from "../state/keys";
import { link } from "../state/link";
import { tell } from "../state/notices";
import { isDark } from "../state/preferences";
import { admitsKey, dropKeys } from "../state/typing";
import { Feed } from "./feed";
import { CELL_WIDTH, colourAnswers, colours, FONT, FONT_SIZE } from "./look";
import { createTerminal } from "./xterm";

export type Wish = "any" | "take" | "watch";
/** A driver counts as joining until its screen has been drawn. */
export type Seat = "joining" | "driver" | "watcher" | "stopped";
type Told =
  | { type: "seated"; role: "driver" | "watcher" }
  | { type: "size"; size: [number, number] }
  | { type: "stopped" }
  | { type: "dropped"; reason: string };

/** It survives a reload but not a duplicated tab, since it is stored only while the page is unloaded. */
const tab = sessionStorage.getItem("tab") ?? randomKey();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

const ACK_BYTES = 256 << 10;
/** A watcher's next frame waits for its ack, so this also sets the frame rate. */
const ACK_AFTER = 20;
const SMALLEST_FONT = 9;
const OBSTACLES: Record<Seat, string> = {
  driver: "",
  joining: "the screen was not shown yet",
  watcher: "you are only watching",
  stopped: "the session is not running",
};
/** After their ESC, the reports that a terminal sends by itself. */
const FOCUS_REPORT = /^\[[IO]$/;
const MOUSE_REPORT = /^\[<[\d;]+[Mm]$/;
/** A link that died under a key is noticed within this time. */
const KEYS_IN_DOUBT = 40_000;
const encoder = new TextEncoder();

export class Viewer {
  readonly terminal: Terminal;
  readonly seat = signal<Seat>("joining");
  readonly session: string;
  private feed: Feed;
  private fit = new FitAddon();
  private socket?: WebSocket;
  /** As the daemon has said on this socket. */
  private role?: "driver" | "watcher";
  /** The session's process now, and when the socket was opened. */
  private pids: { now: number | null; shown?: number | null };
  /** When the last key was sent, unless something has been heard since. */
  private unansweredAt = -Infinity;
  /** Keys are timed from this moment, so that the daemon can tell how late they are. */
  private clockStart = 0;
  private retry?: number;
  private resizing?: number;
  private observer: ResizeObserver;
  private stopColouring: () => void;
  private stopLinking: () => void;

  constructor(
    private host: HTMLElement,
    session: Session,
    private wish: Wish,
  ) {
    this.session = session.id;
    this.pids = { now: session.pid };
    this.terminal = createTerminal({
      fontFamily: FONT,
      fontSize: FONT_SIZE,
      scrollback: 10_000,
      macOptionClickForcesSelection: true,
    });
    this.feed = new Feed(this.terminal);
    this.terminal.loadAddon(this.fit);
    this.stopColouring = effect(() => {
      this.terminal.options.theme = colours();
      // Many programs assume a dark background whatever they are told.
      this.terminal.options.minimumContrastRatio = isDark.value ? 1 : 4.5;
      this.order({ type: "colours", answers: colourAnswers() });
    });
    this.terminal.open(host);
    this.terminal.onData((data) => this.hearTerminal(data));
    this.terminal.onBinary((data) => this.point(Uint8Array.from(data, (letter) => letter.charCodeAt(0))));
    this.observer = new ResizeObserver(() => {
      clearTimeout(this.resizing);
      this.resizing = setTimeout(() => this.layOut(), 80);
    });
    this.observer.observe(host);
    // A socket can be dead without having closed, so it lasts no longer than the link.
    this.stopLinking = link.subscribe((state) => (state === "up" ? this.connect() : this.lose()));
  }

  /** A socket ends with its run, so only a stopped viewer needs another. */
  follow(pid: number | null): void {
    this.pids.now = pid;
    if (this.seat.peek() === "stopped" && pid !== this.pids.shown) this.connect();
  }

  connect(wish = this.wish): void {
    this.hangUp();
    this.wish = wish;
    this.pids.shown = this.pids.now;
    if (wish !== "watch") this.fillHost();
    const { cols, rows } = this.terminal;
    const socket = openSocket("terminal", { session: this.session, wish, cols, rows, tab });
    this.socket = socket;
    let [drawn, timer] = [0, 0];
    const acknowledge = () => {
      clearTimeout(timer);
      if (socket === this.socket) this.order({ type: "ack", bytes: drawn });
      drawn = timer = 0;
    };
    // The old screen is kept until now, so that something shows while the daemon is down.
    socket.onopen = () => {
      this.feed.write(encoder.encode("\x1bc"));
      this.clockStart = performance.now();
    };
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      this.unansweredAt = -Infinity;
      if (typeof data === "string") return this.hear(JSON.parse(data));
      const { role } = this;
      this.feed.write(new Uint8Array(data), () => {
        if (socket !== this.socket) return;
        if (role === "driver" && role === this.role) this.seat.value = role;
        drawn += data.byteLength;
        if (drawn >= ACK_BYTES) acknowledge();
        else timer ||= setTimeout(acknowledge, ACK_AFTER);
      });
    };
    socket.onclose = () => {
      if (this.seat.peek() === "stopped") return;
      this.lose();
      this.retry = setTimeout(() => link.peek() === "up" && this.connect(), 1000);
    };
  }

  private hear(told: Told): void {
    if (told.type === "size") {
      // After what is waiting to be drawn, which is for the old size.
      this.feed.write(new Uint8Array(), () => {
        if (this.role !== "driver") this.terminal.resize(...told.size);
        this.layOut();
      });
    } else if (told.type === "seated") {
      this.role = told.role;
      if (told.role === "watcher") this.seat.value = told.role;
      // Reconnecting must not replace the driver, nor turn a watcher into one.
      this.wish = told.role === "driver" ? "any" : "watch";
      this.order({ type: "colours", answers: colourAnswers() });
    } else if (told.type === "dropped") {
      dropKeys(told.reason);
      this.clockStart = performance.now();
      this.order({ type: "resume" });
    } else {
      this.role = undefined;
      this.seat.value = "stopped";
      this.follow(this.pids.now);
    }
    this.layOut();
  }

  private fillHost(): void {
    this.terminal.options.fontSize = FONT_SIZE;
    this.fit.fit();
  }

  /** A driver resizes the session to the page. A watcher scales the font instead, and pans if that is not enough. */
  private layOut(): void {
    if (this.role === "driver") {
      this.fillHost();
      this.order({ type: "resize", cols: this.terminal.cols, rows: this.terminal.rows });
    } else if (this.seat.peek() !== "joining") {
      const fitting = Math.floor((2 * (this.host.clientWidth - 14)) / this.terminal.cols / CELL_WIDTH) / 2;
      this.terminal.options.fontSize = Math.max(SMALLEST_FONT, Math.min(FONT_SIZE, fitting));
    }
  }

  order(order: object): void {
    this.send(JSON.stringify(order));
  }

  newLine(): void {
    if (this.admitsKeys()) this.order({ type: "new_line" });
  }

  private hearTerminal(data: string): void {
    const [bytes, report] = [encoder.encode(data), data.startsWith("\x1b") ? data.slice(1) : ""];
    if (MOUSE_REPORT.test(report)) this.point(bytes);
    else if (FOCUS_REPORT.test(report) ? this.role === "driver" : this.admitsKeys()) this.send(bytes);
  }

  private point(report: Uint8Array<ArrayBuffer>): void {
    if (this.seat.peek() !== "driver") return;
    this.announceKeys();
    this.send(report);
  }

  private admitsKeys(): boolean {
    if (!admitsKey(link.peek() === "up" ? OBSTACLES[this.seat.peek()] : "byre cannot be reached")) return false;
    this.announceKeys();
    this.unansweredAt = performance.now();
    this.feed.hurry();
    return true;
  }

  /** The daemon drops keys that come late, or that would answer a request which this page had not shown. */
  private announceKeys(): void {
    const at = (performance.now() - this.clockStart) / 1000;
    this.order({ type: "typed", at, request: shownRequest(this.session) });
  }

  private send(data: string | Uint8Array<ArrayBuffer>): void {
    if (this.socket?.readyState !== WebSocket.OPEN) return;
    if (typeof data === "string") this.socket.send(data);
    else for (let at = 0; at < data.length; at += 1 << 16) this.socket.send(data.subarray(at, at + (1 << 16)));
  }

  private lose(): void {
    if (performance.now() - this.unansweredAt < KEYS_IN_DOUBT) {
      tell("The connection was lost, so your last keys may not have been typed.", "problem");
    }
    this.hangUp();
  }

  private hangUp(): void {
    clearTimeout(this.retry);
    this.feed.clear();
    [this.role, this.unansweredAt] = [undefined, -Infinity];
    this.seat.value = "joining";
    if (!this.socket) return;
    this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
    this.socket = undefined;
  }

  dispose(): void {
    this.stopLinking();
    this.hangUp();
    clearTimeout(this.resizing);
    this.observer.disconnect();
    this.stopColouring();
    this.terminal.dispose();
  }
}

/** A terminal's features: keys, links, the clipboard, touch, and the fast renderer. */

import { WebLinksAddon } from "@xterm/addon-web-links";
import type { Terminal } from "@xterm/xterm";
import { upload } from "../api/http";
import { agentsRequest } from "../state/keys";
import { attempt } from "../state/notices";
import { isMac, isPhone } from "../state/preferences";
import type { Viewer } from "./viewer";

export function addFeatures(viewer: Viewer, host: HTMLElement): void {
  const { terminal } = viewer;
  terminal.attachCustomKeyEventHandler((event) => passesOn(viewer, event));
  // A watcher's wheel pans the page instead.
  terminal.attachCustomWheelEventHandler(() => viewer.seat.peek() !== "watcher");
  addLinks(terminal, host);
  allowClipboardWrites(terminal);
  pasteFilesAsPaths(terminal, host, viewer.session);
  scrollByTouch(terminal, host);
  // Android's keyboards scramble what they type into xterm.js. A phone has the composer and the key buttons.
  if (isPhone.peek()) terminal.textarea?.setAttribute("inputmode", "none");
  void drawWithGpu(terminal);
}

function passesOn(viewer: Viewer, event: KeyboardEvent): boolean {
  const { terminal } = viewer;
  // A held key would answer one dialog after another.
  if (event.repeat && !/^(Arrow|Page|Backspace|Delete)/.test(event.key) && agentsRequest(viewer.session)) {
    event.preventDefault();
    return false;
  }
  const alone = !event.altKey && !event.metaKey;
  if (event.key === "Enter" && event.shiftKey && !event.ctrlKey && alone && !event.isComposing) {
    if (event.type === "keydown") viewer.newLine();
    event.preventDefault();
    return false;
  }
  // Where nothing can be typed, the browser keeps its own keys.
  const onlyReads = viewer.seat.peek() === "watcher" || viewer.seat.peek() === "stopped";
  if (onlyReads && (/^(Tab|F\d+)$/.test(event.key) || (event.ctrlKey && event.code !== "KeyC"))) return false;
  if (isMac || !event.ctrlKey || !alone) return true;
  if (event.code === "KeyC" && (event.shiftKey || terminal.hasSelection())) {
    if (event.type === "keydown" && terminal.hasSelection()) {
      void attempt(navigator.clipboard.writeText(terminal.getSelection()));
      terminal.clearSelection();
    }
    event.preventDefault();
    return false;
  }
  return event.code !== "KeyV"; // The browser pastes.
}

function addLinks(terminal: Terminal, host: HTMLElement): void {
  const activate = (_: MouseEvent, url: string) => {
    if (/^https?:\/\//i.test(url)) open(url, "_blank", "noopener,noreferrer");
  };
  terminal.loadAddon(new WebLinksAddon(activate));
  // A program chooses such a link's text freely, so hovering tells where it really leads.
  terminal.options.linkHandler = {
    activate,
    hover: (_, url) => host.setAttribute("title", url),
    leave: () => host.removeAttribute("title"),
  };
}

/** Not xterm.js's add-on, which would also let a program read the clipboard. */
function allowClipboardWrites(terminal: Terminal): void {
  terminal.parser.registerOscHandler(52, (request) => {
    const encoded = request.slice(request.indexOf(";") + 1);
    if (/^[A-Za-z0-9+/]+={0,2}$/.test(encoded) && document.hasFocus()) {
      const write = async () => {
        const bytes = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
        await navigator.clipboard.writeText(new TextDecoder().decode(bytes));
      };
      write().catch(() => {});
    }
    return true;
  });
}

function pasteFilesAsPaths(terminal: Terminal, host: HTMLElement, session: string): void {
  const paste = async (event: ClipboardEvent) => {
    const files = [...(event.clipboardData?.files ?? [])];
    if (!files.length) return;
    event.preventDefault();
    event.stopPropagation();
    const paths = await attempt(Promise.all(files.map((file) => upload(file, session))));
    if (paths) terminal.paste(paths.join(" "));
  };
  host.addEventListener("paste", paste, { capture: true });
}

/** xterm.js 6 does not scroll by touch. */
function scrollByTouch(terminal: Terminal, host: HTMLElement): void {
  let from = 0;
  const start = (event: TouchEvent) => {
    from = event.touches[0]?.clientY ?? 0;
  };
  const drag = (event: TouchEvent) => {
    const rowHeight = (terminal.element?.clientHeight ?? 0) / terminal.rows || 16;
    const rows = Math.trunc((from - (event.touches[0]?.clientY ?? from)) / rowHeight);
    from -= rows * rowHeight;
    terminal.scrollLines(rows);
  };
  host.addEventListener("touchstart", start, { passive: true });
  host.addEventListener("touchmove", drag, { passive: true });
}

let hasGpu: boolean | undefined;

/** WebGL in software is slower than the DOM renderer, which also takes over if the context is lost. */
async function drawWithGpu(terminal: Terminal): Promise<void> {
  hasGpu ??= Boolean(document.createElement("canvas").getContext("webgl2", { failIfMajorPerformanceCaveat: true }));
  if (!hasGpu || isPhone.peek()) return;
  try {
    const renderer = new (await import("@xterm/addon-webgl")).WebglAddon();
    renderer.onContextLoss(() => renderer.dispose());
    if (terminal.element?.isConnected) terminal.loadAddon(renderer);
  } catch {
    hasGpu = false;
  }
}

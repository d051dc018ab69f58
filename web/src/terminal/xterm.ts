/** xterm.js 6, kept from two faults. Each loses lines in a resize, so that the next write throws and the screen freezes. */

import { Unicode11Addon } from "@xterm/addon-unicode11";
import { type ITerminalInitOnlyOptions, type ITerminalOptions, Terminal } from "@xterm/xterm";

/** Wrapping lines again needs room above the screen. */
const LEAST_SCROLLBACK = 100;

export function createTerminal(options: ITerminalOptions & ITerminalInitOnlyOptions): Terminal {
  const scrollback = Math.max(options.scrollback ?? 0, LEAST_SCROLLBACK);
  const terminal = new Terminal({ ...options, scrollback, allowProposedApi: true });
  terminal.loadAddon(new Unicode11Addon());
  terminal.unicode.activeVersion = "11";
  // While it is not in use, the alternate screen keeps the greatest height that it ever had. A resize now corrects that.
  terminal.buffer.onBufferChange(({ type }) => {
    if (type !== "alternate") return;
    const { cols, rows } = terminal;
    terminal.resize(cols, rows + 1);
    terminal.resize(cols, rows);
  });
  return terminal;
}

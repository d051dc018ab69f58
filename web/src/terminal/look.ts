/** A terminal's font and colours. */

import type { ITheme } from "@xterm/xterm";
import { isDark, isPhone } from "../state/preferences";

export const FONT =
  '"JetBrains Mono", ui-monospace, "SF Mono", "Cascadia Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace';
export const FONT_SIZE = 13;
/** A cell's width, for a font of size 1. */
export const CELL_WIDTH = 0.61;

const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const ALL_NAMES = [...NAMES, ...NAMES.map((name) => `bright${name.charAt(0).toUpperCase()}${name.slice(1)}`)];

function palette(normal: string, bright: string): ITheme {
  return Object.fromEntries(`${normal} ${bright}`.split(" ").map((colour, index) => [ALL_NAMES[index], `#${colour}`]));
}

const DARK = {
  ...palette(
    "2b2f38 ef7b7b 7fcf9a e5c07b 7cb0f2 c89be8 6cc7cf c9ccd3",
    "737a88 ff9696 9be3b2 f2d395 9cc6ff dcb5f7 8adde4 ffffff",
  ),
  background: "#101216",
  foreground: "#dcdfe5",
  cursor: "#dcdfe5",
  selectionBackground: "#35506b",
};
const LIGHT = {
  ...palette(
    "24272e c0362c 1d7a45 8f6200 2260c4 8a3fb8 0f7580 8b909a",
    "666c78 d9483d 238f52 a87400 3574db a052d1 148893 b4b8c0",
  ),
  background: "#ffffff",
  foreground: "#24272e",
  cursor: "#24272e",
  cursorAccent: "#ffffff",
  selectionBackground: "#c5dcf5",
};

export function colours(): ITheme & { background: string; foreground: string } {
  return isDark.value ? DARK : LIGHT;
}

export function rgb(colour: number): string {
  return `#${colour.toString(16).padStart(6, "0")}`;
}

/** The theme's 16, then xterm's cube of 216 and its 24 greys. */
export function paletteColour(index: number): string {
  if (index < 16) return String(colours()[ALL_NAMES[index] as keyof ITheme]);
  if (index >= 232) return rgb((8 + 10 * (index - 232)) * 0x010101);
  const level = (place: number) => {
    const step = Math.floor((index - 16) / place) % 6;
    return step && 55 + 40 * step;
  };
  return rgb((level(36) << 16) | (level(6) << 8) | level(1));
}

/** What a terminal would answer if asked for its colours. The daemon answers programs with these. */
export function colourAnswers(): string {
  const answer = (slot: number, colour: string) => `\x1b]${slot};rgb:${colour.slice(1).match(/../g)?.join("/")}\x07`;
  return answer(10, colours().foreground) + answer(11, colours().background);
}

/** For a run that starts before its terminal is on the page. */
export function likelySize(): [number, number] {
  const [width, height] = isPhone.peek() ? [innerWidth, innerHeight - 220] : [innerWidth - 330, innerHeight - 160];
  return [Math.max(60, Math.floor(width / (FONT_SIZE * CELL_WIDTH))), Math.max(16, Math.floor(height / 18))];
}

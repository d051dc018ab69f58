/** A terminal's rows as runs of styled text, which the page draws itself. */

import type { IBufferCell, Terminal } from "@xterm/xterm";
import { colours, paletteColour, rgb } from "./look";

export interface Run {
  text: string;
  style: string;
}

function brightness(colour: string): number {
  const [red = 0, green = 0, blue = 0] = (colour.match(/\w\w/g) ?? []).map((part) => Number.parseInt(part, 16));
  return (0.3 * red + 0.59 * green + 0.11 * blue) / 255;
}

/** Many programs assume a dark background whatever they are told. */
function legible(ink: string, paper: string): string {
  if (Math.abs(brightness(ink) - brightness(paper)) > 0.3) return ink;
  return `color-mix(in srgb, ${ink} 45%, ${brightness(paper) > 0.5 ? "black" : "white"})`;
}

function styleOf(cell: IBufferCell): string {
  if (cell.isAttributeDefault()) return "";
  const { foreground, background } = colours();
  let ink = cell.isFgDefault() ? foreground : (cell.isFgRGB() ? rgb : paletteColour)(cell.getFgColor());
  let paper = cell.isBgDefault() ? background : (cell.isBgRGB() ? rgb : paletteColour)(cell.getBgColor());
  if (cell.isInverse()) [ink, paper] = [paper, ink];
  ink = cell.isInvisible() ? "transparent" : legible(ink, paper);
  const parts = [
    `color:${cell.isDim() ? `color-mix(in srgb, ${ink} 65%, transparent)` : ink}`,
    paper !== background && `background:${paper}`,
    cell.isBold() && "font-weight:bold",
  ];
  return parts.filter(Boolean).join(";");
}

export function runsOf({ buffer: { active }, rows, cols }: Terminal): Run[][] {
  const cell = active.getNullCell();
  return Array.from({ length: rows }, (_, row) => {
    const [line, runs] = [active.getLine(active.baseY + row), [] as Run[]];
    for (let column = 0; column < cols && line?.getCell(column, cell); column += cell.getWidth() || 1) {
      const [text, style, last] = [cell.getChars() || " ", styleOf(cell), runs.at(-1)];
      if (last?.style === style) last.text += text;
      else runs.push({ text, style });
    }
    return runs;
  });
}

// Plays streams in xterm.js. Each line of input is one job, and each line of output the terminal's state after it.
const { createInterface } = require("node:readline");
const { Terminal } = require("@xterm/headless");
const { Unicode11Addon } = require("@xterm/addon-unicode11");

// SGR 31 and SGR 38;5;1 are the same colour.
const colour = (isDefault, isRgb, value) => (isDefault ? "" : isRgb ? `#${value.toString(16)}` : `${value}`);
const FLAGS = ["Bold", "Dim", "Italic", "Underline", "Blink", "Inverse", "Invisible", "Strikethrough", "Overline"];

function style(cell, blank) {
  const background = colour(cell.isBgDefault(), cell.isBgRGB(), cell.getBgColor());
  const flags = FLAGS.filter((flag) => cell[`is${flag}`]());
  if (blank && !flags.some((flag) => ["Underline", "Inverse", "Strikethrough", "Overline"].includes(flag))) {
    return background && `/${background}/`;
  }
  const all = `${colour(cell.isFgDefault(), cell.isFgRGB(), cell.getFgColor())}/${background}/${flags}`;
  return all === "//" ? "" : all;
}

function row(line, cols) {
  let text = "", styled = "", current = "";
  for (let x = 0; x < cols; x++) {
    const cell = line.getCell(x);
    if (cell.getWidth() === 0) continue;
    const characters = cell.getChars() || " ";
    const look = style(cell, characters === " ");
    if (look !== current) styled += `{${(current = look)}}`;
    text += characters;
    styled += characters;
  }
  return { text: text.replace(/ +$/, ""), styled, continues: line.isWrapped };
}

function screen(buffer, cols) {
  const rows = Array.from({ length: buffer.length }, (_, y) => row(buffer.getLine(y), cols));
  return { history: rows.slice(0, buffer.baseY), rows: rows.slice(buffer.baseY) };
}

async function play({ cols, rows, data }) {
  const terminal = new Terminal({ cols, rows, scrollback: 20000, allowProposedApi: true, logLevel: "off" });
  terminal.loadAddon(new Unicode11Addon());
  terminal.unicode.activeVersion = "11";
  let typed = "", title = "";
  terminal.onData((reply) => (typed += reply));
  terminal.onTitleChange((value) => (title = value));
  await new Promise((done) => terminal.write(Buffer.from(data, "base64"), done));
  const { active, normal } = terminal.buffer;
  const core = terminal._core;
  const state = {
    primary: screen(normal, cols),
    alternate: active.type === "alternate" ? screen(active, cols).rows : null,
    cursor: [active.cursorX, active.cursorY],
    modes: {
      ...terminal.modes,
      mouseEncoding: core.coreMouseService.activeEncoding,
      cursorHidden: core.coreService.isCursorHidden,
      cursorStyle: core.coreService.decPrivateModes.cursorStyle ?? null,
      margins: [core.buffer.scrollTop, core.buffer.scrollBottom],
      pen: style(core._inputHandler._curAttrData, false),
    },
    typed,
    title,
  };
  terminal.dispose();
  return state;
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await play(JSON.parse(line))));
  }
})();

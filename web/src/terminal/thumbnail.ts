/**
 * The last rows of a session's screen, for a tile.
 *
 * xterm.js only reads the frames. Putting it on the page takes it some 80 ms, which a screenful of tiles cannot afford.
 */

import { openSocket } from "../api/http";
import { CELL_WIDTH } from "./look";
import { type Run, runsOf } from "./runs";
import { createTerminal } from "./xterm";

/** As the tile's style has them. */
const [FONT_SIZE, LINE_HEIGHT] = [9.5, 11];
/** The next frame waits for the ack of this one. */
const ACK_AFTER = 300;
const RETRY_AFTER = 1000;

/** Until the run ends, or the returned function is called. */
export function followThumbnail(session: string, box: DOMRectReadOnly, show: (rows: Run[][]) => void): () => void {
  const cols = Math.max(2, Math.floor(box.width / (FONT_SIZE * CELL_WIDTH)));
  const rows = Math.max(1, Math.floor(box.height / LINE_HEIGHT));
  const terminal = createTerminal({ cols, rows });
  let [socket, timer] = [connect(), 0];
  let [unacknowledged, acknowledged] = [0, false];

  function connect(): WebSocket {
    const opened = openSocket("terminal", { session, wish: "watch", tile: true, cols, rows });
    opened.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data !== "string") draw(data);
      else if (JSON.parse(data).type === "stopped") opened.onclose = null;
    };
    opened.onclose = () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        [socket, timer, unacknowledged, acknowledged] = [connect(), 0, 0, false];
      }, RETRY_AFTER);
    };
    return opened;
  }

  function draw(data: ArrayBuffer): void {
    terminal.write(new Uint8Array(data));
    unacknowledged += data.byteLength;
    const after = acknowledged ? ACK_AFTER : 0; // What comes first only clears the screen.
    timer ||= setTimeout(() => {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "ack", bytes: unacknowledged }));
      [timer, unacknowledged, acknowledged] = [0, 0, true];
    }, after);
  }

  terminal.onWriteParsed(() => show(runsOf(terminal)));
  return () => {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
    terminal.dispose();
  };
}

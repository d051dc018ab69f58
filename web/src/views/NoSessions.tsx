import { Plus, SquareTerminal } from "lucide-preact";
import { openSheet } from "../state/place";
import { Empty } from "./parts";

export function NoSessions() {
  return (
    <Empty icon={SquareTerminal} title="No sessions yet">
      <p>
        Start an agent here, or run <code>byre claude</code> in a terminal. It keeps running when you close this page.
      </p>
      <button type="button" class="button primary" data-acts onClick={() => openSheet("new")}>
        <Plus size={15} /> Start a session
      </button>
    </Empty>
  );
}

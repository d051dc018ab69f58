import { LoaderCircle, Unplug, X } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { token } from "../api/token";
import { onShortcut } from "../state/commands";
import { epoch, keepConnected, link } from "../state/link";
import { dismiss, type Notice, notices } from "../state/notices";
import { go, place, selected } from "../state/place";
import { isPhone } from "../state/preferences";
import { viewOnly } from "../state/sessions";
import { History, PastConversation } from "./History";
import { Inbox } from "./Inbox";
import { Overview } from "./Overview";
import { Pairing } from "./Pairing";
import { Empty, IconButton, Sentence } from "./parts";
import { SessionPane } from "./SessionPane";
import { Sheets } from "./Sheets";
import { Sidebar } from "./Sidebar";
import { TaskList } from "./TaskList";
import { TaskPane } from "./TaskPane";

export function App() {
  return token.value ? <Paired /> : <Pairing />;
}

function Paired() {
  useEffect(keepConnected, []);
  useEffect(() => {
    addEventListener("keydown", onShortcut, { capture: true });
    return () => removeEventListener("keydown", onShortcut, { capture: true });
  }, []);

  if (!epoch.value) {
    return link.value === "loading" ? (
      <Empty icon={LoaderCircle} title="Loading your sessions" />
    ) : (
      <Empty icon={Unplug} title="byre cannot be reached">
        <p>
          This page keeps trying. If the daemon has stopped, run <code>byre web</code> on its machine.
        </p>
      </Empty>
    );
  }
  return (
    <>
      {link.value === "down" && (
        <div class="offline" role="status">
          <LoaderCircle class="spin" size={14} />
          <span>
            <b>Reconnecting.</b> Your agents keep running. If this lasts, run <code>byre web</code> on their machine.
          </span>
        </div>
      )}
      <div class={`frame${viewOnly.value ? " view-only" : ""}`}>
        {!(isPhone.value && place.value) && <Sidebar />}
        {!(isPhone.value && !place.value) && (
          <main>
            <Place />
          </main>
        )}
      </div>
      <Sheets />
      <div class="notices" role="status">
        {notices.value.map((notice) => (
          <div key={notice.text} class={`notice ${notice.kind}`}>
            <Words notice={notice} />
            <IconButton icon={X} label="Dismiss" onClick={() => dismiss(notice)} />
          </div>
        ))}
      </div>
    </>
  );
}

function Words({ notice }: { notice: Notice }) {
  const { text, place } = notice;
  if (place === undefined) {
    return (
      <span>
        <Sentence text={text} />
      </span>
    );
  }
  const follow = () => {
    dismiss(notice);
    go(place);
  };
  return (
    <button type="button" onClick={follow}>
      {text} <u>Show</u>
    </button>
  );
}

function Place() {
  if (selected.value) return <SessionPane key={selected.value.id} session={selected.value} />;
  if (place.value === "inbox") return <Inbox />;
  if (place.value === "history") return <History />;
  if (place.value.startsWith("history/")) return <PastConversation key={place.value} />;
  if (place.value === "tasks") return <TaskList />;
  if (place.value.startsWith("tasks/")) return <TaskPane key={place.value} id={place.value.slice("tasks/".length)} />;
  return <Overview />;
}

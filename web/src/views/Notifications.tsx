import { useEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Push } from "../api/types";
import { attempt } from "../state/notices";
import { canPush, subscribe, unsubscribe } from "../state/push";
import { Sheet } from "./Sheet";

export function Notifications() {
  const [push, setPush] = useState<Push>();
  const [text, setText] = useState(false);
  const [busy, setBusy] = useState(false);
  const change = async (work: Promise<Push>) => {
    setBusy(true);
    setPush((await attempt(work)) ?? push);
    setBusy(false);
  };
  useEffect(() => void (canPush && change(call("push.status", {}))), []);
  const channel = push?.channel;
  return (
    <Sheet label="Notifications">
      <h2>Notifications are {channel ? "on" : "off"} for this device</h2>
      <p>They tell you when a session needs you, finishes or fails, even while this page is closed.</p>
      {!canPush && <p>This browser cannot receive them here. On an iPhone, add byre to the Home Screen first.</p>}
      {channel?.problem && <p role="alert">The last one did not get through: {channel.problem}</p>}
      {canPush && (
        <label class="tick">
          <input
            type="checkbox"
            checked={channel?.text ?? text}
            disabled={Boolean(channel)}
            onChange={(event) => setText(event.currentTarget.checked)}
          />
          Include the request, or the start of the reply
        </label>
      )}
      {canPush && (
        <div class="choices">
          <button
            type="button"
            class={channel ? "button" : "button primary"}
            disabled={busy || !push}
            onClick={() => push && change(channel ? unsubscribe() : subscribe(push.key, text))}
          >
            Turn {channel ? "off" : "on"}
          </button>
        </div>
      )}
    </Sheet>
  );
}

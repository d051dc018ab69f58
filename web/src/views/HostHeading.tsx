import { Server, Unplug } from "lucide-preact";
import type { Host } from "../api/types";
import { Age } from "./parts";

export function HostHeading({ host }: { host: Host }) {
  const Icon = host.state === "down" ? Unplug : Server;
  return (
    <div class="host" data-state={host.state}>
      <Icon size={14} />
      <b class="clipped">{host.name}</b>
      {host.state !== "up" && (
        <>
          <span class="standing">
            {host.state} <Age since={host.since} />
          </span>
          <p>{host.reason && `${host.reason}. `}Its sessions are as last known.</p>
        </>
      )}
    </div>
  );
}

/** What each type of event carries, for those that the page reads. */

import type { Event as AnyEvent, Host, Request, Session, Workspace } from "./types";

export type Event = AnyEvent &
  (
    | { type: "session.created" | "session.state" | "session.changed" | "session.removed"; data: Session }
    | { type: `turn.${string}` | "reload" }
    | { type: "request.opened"; data: Request }
    | { type: "request.closed"; data: { id: string } }
    | { type: "workspace.created" | "workspace.changed" | "workspace.removed"; data: Workspace }
    | { type: "workspace.setup"; data: { workspace: string; text: string } }
    | { type: "host.changed" | "host.removed"; data: Host }
    | { type: "warning"; data: { message: string } }
  );

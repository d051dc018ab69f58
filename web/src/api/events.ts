/** What each type of event carries, for those that the page reads. */

import type { Event as AnyEvent, Host, Request, Session, Task, Workspace } from "./types";

export type Event = AnyEvent &
  (
    | { type: "session.created" | "session.state" | "session.changed" | "session.removed"; data: Session }
    | { type: `turn.${string}` | "reload" }
    | { type: "request.opened"; data: Request }
    | { type: "request.closed"; data: { id: string } }
    | { type: "workspace.created" | "workspace.changed" | "workspace.removed"; data: Workspace }
    | { type: "workspace.setup"; data: { workspace: string; text: string } }
    | { type: "host.changed" | "host.removed"; data: Host }
    | { type: "task.created" | "task.changed" | "task.removed"; data: Task }
    | { type: "notice"; data: { session: string; name: string; agent: string; host: string | null } }
    | { type: "warning"; data: { message: string } }
  );

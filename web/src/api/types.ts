/** The parts of the daemon's JSON that the page reads. The Python types in `api/` and `model/` have all of it. */

export type State = "starting" | "working" | "blocked" | "idle" | "background" | "error" | "asleep" | "lost" | "ended";
export type Mode = "terminal" | "headless" | "observed";
export const COLOURS = ["red", "yellow", "green", "blue", "purple"] as const;
export type Colour = (typeof COLOURS)[number];

export interface Usage {
  model?: string;
  effort?: string;
  version?: string;
  input_tokens?: number;
  output_tokens?: number;
  context_tokens?: number;
  context_window?: number;
  cost_usd?: number;
  quotas?: { window: string; used_percent: number; resets_at?: number }[];
}

export interface Session {
  id: string;
  name: string;
  agent: string;
  mode: Mode;
  state: State;
  reason: string;
  since: number;
  unread: boolean;
  cwd: string;
  conversation: string | null;
  pid: number | null;
  pane: string | null;
  title: string;
  branch: string | null;
  driven: boolean;
  queued: number;
  turn: string | null;
  resets_at: number | null;
  usage: Usage;
  colour: Colour | null;
  order: number;
  host: string | null;
  root: string | null;
  base: string | null;
  changes: { files: number; added: number; removed: number } | null;
  conflicts: { session: string | null; files: string[] }[];
}

export interface Details extends Session {
  at_stake: string | null;
}

export interface Noted extends Session {
  notes: string[];
}

export interface Workspace {
  id: string;
  name: string;
  path: string;
  root: string;
  worktree: boolean;
}

export interface Host {
  name: string;
  state: "connecting" | "up" | "slow" | "down";
  reason: string;
  since: number;
}

export interface Setup {
  repository: string;
  command: string | null;
  trusted: boolean;
}

export interface FileChange {
  path: string;
  old_path: string | null;
  status: "added" | "modified" | "deleted" | "renamed";
  added: number;
  removed: number;
  opaque: "binary" | "large" | "repository" | null;
}

export interface Diff {
  range: string;
  files: FileChange[];
  branch: string | null;
  base: string;
  mergeable: boolean;
  uncommitted: number;
  conflicts: string[];
  text: string;
  truncated: boolean;
}

export interface Merged {
  into: string;
  commit: string | null;
  notes: string[];
}

export interface Question {
  text: string;
  options: string[];
  multiple: boolean;
  free_text: boolean;
}

export interface Request {
  id: string;
  session: string;
  kind: "approval" | "question";
  summary: string;
  detail: string;
  questions: Question[];
  always: boolean;
  grants: string;
  needs_attach: boolean;
  created: number;
}

export interface Turn {
  id: string;
  phase: "queued" | "written" | "accepted" | "ended";
  outcome: "done" | "interrupted" | "failed" | null;
  reply: string | null;
  error: string;
  waiting: string;
  prompt: string;
}

export interface Passage {
  role: "user" | "agent" | "thinking" | "tool_call" | "tool_result" | "error";
  text: string;
  tool?: string | null;
}

export type Event = { seq: number; session: string | null; turn: string | null } & (
  | { type: "session.created" | "session.state" | "session.changed" | "session.removed"; data: Session }
  | { type: "turn.queued" | "turn.waiting" | "turn.started" | "turn.ended"; data: Turn }
  | { type: "turn.text" | "turn.thinking"; data: { text: string; fresh?: boolean } }
  | { type: "turn.tool_call"; data: { name: string; input: string } }
  | { type: "turn.tool_result"; data: { output: string } }
  | { type: "request.opened"; data: Request }
  | { type: "request.closed"; data: { id: string } }
  | { type: "workspace.created" | "workspace.changed" | "workspace.removed"; data: Workspace }
  | { type: "workspace.setup"; data: { workspace: string; text: string } }
  | { type: "host.changed" | "host.removed"; data: Host }
  | { type: "warning"; data: { message: string } }
  | { type: "reload"; data: unknown }
);

export interface Agent {
  name: string;
  modes: Mode[];
  resumes: boolean;
  transcripts: boolean;
  plain: boolean;
}

export interface Match {
  agent: string;
  conversation: string;
  cwd: string | null;
  title: string;
  updated: number;
  snippet: string;
  ranges: [number, number][];
  session: string | null;
  live: boolean;
}

export interface Restoration {
  session: Session;
  action: string;
  reason: string;
}

export interface DaemonStatus {
  version: string;
  user_home: string;
  last_event: number;
  problems: string[];
}

/** The link to the daemon. Every connection starts from a fresh snapshot, so no gap in the events can matter. */

import { batch, signal } from "@preact/signals";
import type { Event } from "../api/events";
import { call, openSocket } from "../api/http";
import { tell } from "./notices";
import { agents, drop, hosts, keep, requests, sessions, userHome, viewOnly, workspaceRecords } from "./sessions";
import { dropTask, keepTask, tasks } from "./tasks";

/** The daemon says something every 10 s. */
const LONGEST_SILENCE = 25_000;
const LONGEST_PAUSE = 3000;

export const link = signal<"loading" | "up" | "down">("loading");
/** How often the link has come up. What was loaded over an earlier one may be out of date. */
export const epoch = signal(0);
export const listeners = new Set<(event: Event) => void>();

function apply(event: Event): void {
  switch (event.type) {
    case "session.created":
    case "session.state":
    case "session.changed":
      keep(event.data);
      break;
    case "session.removed":
      drop(event.data.id);
      break;
    case "request.opened":
      requests.value = [...requests.value.filter(({ id }) => id !== event.data.id), event.data];
      break;
    case "request.closed":
      requests.value = requests.value.filter(({ id }) => id !== event.data.id);
      break;
    case "workspace.created":
    case "workspace.changed":
      workspaceRecords.value = new Map(workspaceRecords.value).set(event.data.id, event.data);
      break;
    case "workspace.removed":
      workspaceRecords.value = new Map([...workspaceRecords.value].filter(([id]) => id !== event.data.id));
      break;
    case "host.changed":
    case "host.removed": {
      const others = hosts.value.filter(({ name }) => name !== event.data.name);
      hosts.value = event.type === "host.changed" ? [...others, event.data] : others;
      break;
    }
    case "task.created":
    case "task.changed":
      keepTask(event.data);
      break;
    case "task.removed":
      dropTask(event.data.id);
      break;
    case "notice": {
      const { session, agent, host, name } = event.data;
      if (agent !== "tasks" || session) break;
      tell(`The task queue${host ? ` of ${host}` : ""} has drained: ${name}.`, "note", "tasks");
      break;
    }
    case "warning":
      tell(event.data.message, "problem");
  }
  for (const listener of listeners) listener(event);
}

async function load(stop: AbortSignal): Promise<number> {
  const status = await call("daemon.status", {}, stop);
  const [all, open, known, folders, machines, queue, device] = await Promise.all([
    call("sessions.list", { all: true }, stop),
    call("requests.list", {}, stop),
    call("agents.list", {}, stop),
    call("workspaces.list", {}, stop),
    call("hosts.list", {}, stop),
    call("tasks.list", {}, stop),
    call("pairing.show", {}, stop),
  ]);
  batch(() => {
    userHome.value = status.user_home;
    viewOnly.value = device.view_only;
    agents.value = known;
    requests.value = open;
    hosts.value = machines;
    tasks.value = new Map(queue.map((task) => [task.id, task]));
    workspaceRecords.value = new Map(folders.map((workspace) => [workspace.id, workspace]));
    sessions.value = new Map(all.map((session) => [session.id, session]));
  });
  for (const problem of status.problems) tell(problem, "problem");
  return status.last_event;
}

/** Returns when this connection is over, for whatever reason. */
async function connect(attempt: AbortController): Promise<void> {
  const end = () => attempt.abort();
  let watchdog = setTimeout(end, LONGEST_SILENCE);
  const since = await load(attempt.signal).catch(end);
  if (since === undefined || attempt.signal.aborted) return;
  const socket = openSocket("events", { since });
  socket.onclose = end;
  socket.onopen = () =>
    batch(() => {
      link.value = "up";
      epoch.value++;
    });
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(end, LONGEST_SILENCE);
    const events: Event[] = JSON.parse(data);
    if (events.some((event) => event.type === "reload")) end();
    else batch(() => events.forEach(apply));
  };
  await new Promise((over) => attempt.signal.addEventListener("abort", over));
  socket.onopen = socket.onmessage = null;
  socket.close();
}

/** Keeps the link up until the returned function is called. */
export function keepConnected(): () => void {
  const stopped = new AbortController();
  let attempt = new AbortController();
  let retryNow = () => {};
  const options = { signal: stopped.signal };
  addEventListener("offline", () => attempt.abort(), options);
  addEventListener("online", () => retryNow(), options);
  document.addEventListener("visibilitychange", () => retryNow(), options);
  void (async () => {
    for (let pause = 0; !stopped.signal.aborted; attempt = new AbortController()) {
      await connect(attempt);
      if (stopped.signal.aborted) return;
      pause = link.peek() === "up" ? 250 : Math.min(LONGEST_PAUSE, pause * 2 + 250);
      link.value = "down";
      await new Promise<void>((retry) => {
        retryNow = retry;
        setTimeout(retry, pause);
      });
    }
  })();
  return () => {
    stopped.abort();
    attempt.abort();
    link.value = "loading";
    epoch.value = 0;
    sessions.value = new Map(); // Or the tab's title and icon would go on telling of them.
  };
}

/** What the user can do with a session's work: run it, check it, and tell the agent what has failed. */

import { signal } from "@preact/signals";
import { call, Refusal, randomKey } from "../api/http";
import type { Diff, PullRequest, Session, Setup } from "../api/types";
import { origin, select } from "./actions";
import { attempt, tell } from "./notices";
import { sheet } from "./place";
import { isRunning, rootOf, sessions } from "./sessions";

/** Commands that the person is being asked about, and what was waiting for them. */
export const pendingTrust = signal<{ setup: Setup; host: string | null; run: () => unknown } | null>(null);

/** Does the work, or first asks whether the repository's commands may run. */
async function trusting(session: Session, run: () => Promise<unknown>): Promise<void> {
  const work = async () => {
    try {
      await run();
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "forbidden")) throw error;
      const setup = await call("workspaces.setup", { path: rootOf(session), host: session.host });
      if (setup.trusted) throw error;
      pendingTrust.value = { setup, host: session.host, run: () => attempt(run()) };
      sheet.value = "trust";
    }
  };
  await attempt(work());
}

/** Returns whether the person is being asked to trust the check. `run` is called once they do. */
export async function asksAboutCheck(session: Session, run: () => unknown): Promise<boolean> {
  const setup = await call("workspaces.setup", { path: rootOf(session), host: session.host });
  if (setup.trusted || !setup.commands.check) return false;
  pendingTrust.value = { setup, host: session.host, run };
  sheet.value = "trust";
  return true;
}

export function check(session: Session): Promise<void> {
  return trusting(session, async () => {
    const { state } = await call("sessions.check", { session: session.id });
    tell(`The check of ${session.name} ${state}.`);
  });
}

export function servicesOf(session: Session): Session[] {
  return [...sessions.value.values()].filter((one) => one.owner === session.id && one.service && isRunning(one));
}

/** For a service, only that one. */
export function serve(session: Session, stop = false): Promise<void> {
  return trusting(session, async () => {
    const services = await call("sessions.serve", {
      session: session.id,
      name: session.service,
      stop,
      origin: origin(),
    });
    tell(`${stop ? "Stopped" : "Started"} ${services.map(({ name }) => name).join(", ")}.`);
    if (session.service && !stop && services[0]) select(services[0]);
  });
}

export async function openShell(session: Session): Promise<void> {
  const shell = await attempt(call("sessions.shell", { session: session.id, origin: origin(true) }));
  if (shell) select(shell);
}

export async function sendBack(session: Session, what: "check" | "pull_request"): Promise<void> {
  const turn = await attempt(call("sessions.send_back", { session: session.id, what, key: randomKey() }));
  if (turn) tell(`Sent to ${session.name}.`);
}

export function isOpen({ state }: PullRequest): boolean {
  return state === "open" || state === "draft";
}

export function hasFeedback(pull: PullRequest): boolean {
  return isOpen(pull) && (pull.checks === "failed" || pull.comments > 0);
}

export function addressOf(session: Session, port: number): string {
  return `http://${session.host ?? location.hostname}:${port}`;
}

/** For conflicts with the base, a diff of all its work is more recent than the session. */
export function conflictsOf({ conflicts }: Session, diff: Diff | null): Session["conflicts"] {
  if (!diff) return conflicts;
  const withBase = diff.conflicts.length ? [{ session: null, files: diff.conflicts }] : [];
  return [...conflicts.filter((conflict) => conflict.session), ...withBase];
}

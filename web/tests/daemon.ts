/** A daemon that answers as a test tells it to. */

import { vi } from "vitest";
import type { Session } from "../src/api/types";

type Params = Record<string, unknown>;
type Answer = (params: Params, hungUp?: AbortSignal | null) => unknown;

export function refused(code: string, cause: string): Response {
  return Response.json({ error: { code, cause, message: `${cause}; use --force` } }, { status: 409 });
}

export function lose(): never {
  throw new TypeError("Failed to fetch");
}

/** Returns the calls, as they are made. Each takes the next answer. */
export function answering(...answers: Answer[]): [string, Params][] {
  const calls: [string, Params][] = [];
  vi.stubGlobal("fetch", async (path: string, { body, signal }: RequestInit) => {
    const params = JSON.parse(String(body));
    calls.push([path.replace("/api/v1/", ""), params]);
    const answer = await answers.shift()?.(params, signal);
    return answer instanceof Response ? answer : Response.json(answer);
  });
  return calls;
}

export function session(fields: Partial<Session> = {}): Session {
  const usual = { id: "a", name: "api", agent: "pi", mode: "terminal", state: "idle", reason: "", pid: 1, cwd: "/w" };
  return { ...usual, host: null, conflicts: [], ...fields } as Session;
}

import { expect, test } from "vitest";
import type { Request, Session } from "../src/api/types";
import { allCommands } from "../src/state/commands";
import { agentsRequest, shownRequest } from "../src/state/keys";
import { needsYou, requests, viewOnly, workspacesOf } from "../src/state/sessions";

function session(id: string, more: Partial<Session> = {}): Session {
  return { id, order: 0, cwd: "/", host: null, parent: null, state: "idle", ...more } as Session;
}

const idsOf = (all: Session[], shown?: string) =>
  workspacesOf(all, shown).flatMap((group) => group.sessions.map(({ id }) => id));

test("an ended session is listed while it is unread, unmerged or shown", () => {
  const ended = (id: string, more = {}) => session(id, { state: "ended", ...more });
  const all = [ended("gone"), ended("unread", { unread: true }), ended("unmerged", { unmerged: true }), ended("shown")];
  expect(idsOf(all, "shown")).toEqual(["unread", "unmerged", "shown"]);
});

test("a child follows its parent, and a cycle of parents hides none", () => {
  const all = [session("a"), session("b"), session("child", { parent: "a" })];
  const cycle = [session("x", { parent: "y" }), session("y", { parent: "x" })];
  expect(idsOf([...all, ...cycle])).toEqual(["a", "child", "b", "x", "y"]);
});

test("a sandbox's request needs you, but no key answers it", () => {
  requests.value = [{ id: "reach", session: "a", address: "example.com" } as Request];
  expect([needsYou(session("a")), shownRequest("a"), agentsRequest("a")]).toEqual([true, "reach", ""]);
});

test("a view-only device is offered only the commands that read", () => {
  const labels = () => allCommands().map(({ label }) => label);
  expect(labels()).toContain("New session");
  viewOnly.value = true;
  expect(labels()).toContain("Inbox");
  expect(labels().filter((label) => /^New|Notifications/.test(label))).toEqual([]);
});

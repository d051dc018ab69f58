import { beforeEach, expect, test, vi } from "vitest";
import type { Session } from "../src/api/types";
import { followPlace, go, place, sheet, views, visits } from "../src/state/place";
import { drop, keep, sessions } from "../src/state/sessions";
import { admitsKey } from "../src/state/typing";

vi.useFakeTimers();
followPlace();

function session(id: string, order: number, more: Partial<Session> = {}): Session {
  return { id, name: id, order, cwd: "/", host: null, state: "idle", reason: "", ...more } as Session;
}

beforeEach(() => {
  go("");
  sessions.value = new Map(["one", "two"].map((id, order) => [id, session(id, order)]));
  go("session/one");
  vi.advanceTimersByTime(5000);
});

test("turning to the session that is shown is a visit, and no step in the history", () => {
  const [visited, steps] = [visits.value, history.length];
  go("session/one");
  expect([visits.value, history.length]).toEqual([visited + 1, steps]);
});

test("the chosen views are stored for a reload", () => {
  views.value = { one: "changes" };
  expect(sessionStorage.getItem("views")).toBe('{"one":"changes"}');
});

test("neither a sheet nor the rest of a line passes to the session that replaces a closed one", () => {
  sheet.value = "menu";
  keep(session("one", 0, { state: "ended", closed: true }));
  expect([place.value, sheet.value, admitsKey("")]).toEqual(["session/two", null, false]);
});

test("a session that ends by itself stays", () => {
  keep(session("one", 0, { state: "ended" }));
  expect(place.value).toBe("session/one");
});

test("the page follows a session to another machine", () => {
  keep(session("one", 0, { reason: "moving to box" }));
  keep(session("box/new", 0, { name: "one", host: "box" }));
  drop("one");
  expect(place.value).toBe("session/box/new");
});

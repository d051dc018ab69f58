import { beforeEach, expect, test, vi } from "vitest";
import { closeOnBack, followTrail, record } from "../src/state/trail";

const back = vi.spyOn(history, "back").mockImplementation(() => {});
followTrail(() => {});
beforeEach(() => {
  record("#/inbox", "pushState");
  back.mockClear();
});

function arriveAt(url: string): void {
  history.replaceState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

test("Back closes a sheet and goes no further", () => {
  const close = vi.fn();
  const forget = closeOnBack(close);
  arriveAt("#/inbox");
  forget();
  expect([close.mock.calls.length, back.mock.calls.length]).toEqual([1, 0]);
});

test("Back passes over the entry of a sheet that has gone", () => {
  closeOnBack(() => {})();
  arriveAt("#/inbox");
  expect(back).toHaveBeenCalledOnce();
});

test("sheets, and the place that they lead to, share one entry", () => {
  const before = history.length;
  closeOnBack(() => {})();
  closeOnBack(() => {})();
  record("#/tasks", "pushState");
  expect(history.length).toBe(before + 1);
  arriveAt("#/inbox");
  expect(back).not.toHaveBeenCalled();
});

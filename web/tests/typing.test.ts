import { beforeEach, expect, test, vi } from "vitest";
import { notices } from "../src/state/notices";
import { admitsKey, stopKeys } from "../src/state/typing";

vi.useFakeTimers();
beforeEach(() => void vi.advanceTimersByTime(60_000));

const said = () => notices.value.map(({ text }) => text);

test("a key for a screen that is shown is typed without a word", () => {
  expect(admitsKey("")).toBe(true);
  expect(said()).toEqual([]);
});

test("the rest of a line is dropped with its start, until the typist pauses", () => {
  expect(admitsKey("it is not shown")).toBe(false);
  for (const _ of "the rest of a line") {
    vi.advanceTimersByTime(300);
    expect(admitsKey("")).toBe(false);
  }
  expect(said()).toEqual(["Some keys were not typed: it is not shown."]);
  vi.advanceTimersByTime(1000);
  expect(admitsKey("")).toBe(true);
});

test("keys that are stopped are mentioned only if one comes", () => {
  stopKeys("it has gone");
  expect(said()).toEqual([]);
  expect(admitsKey("")).toBe(false);
  expect(said()).toEqual(["Some keys were not typed: it has gone."]);
});

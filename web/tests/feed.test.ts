import { expect, test, vi } from "vitest";
import { Feed } from "../src/terminal/feed";

vi.useFakeTimers();

/** A terminal that takes a millisecond for each write. */
function slowTerminal() {
  const read: { at: number; bytes: Uint8Array }[] = [];
  const write = (bytes: Uint8Array, done: () => void) => {
    read.push({ at: performance.now(), bytes });
    setTimeout(done, 1);
  };
  const rests = () => read.filter(({ at }, index) => at - (read[index - 1]?.at ?? at) > 1).length;
  return { feed: new Feed({ write }), rests, bytes: () => read.flatMap(({ bytes }) => [...bytes]) };
}

test("a flood is read whole and in order, with rests", () => {
  const [{ feed, rests, bytes }, done] = [slowTerminal(), vi.fn()];
  const flood = Uint8Array.from({ length: 300_001 }, (_, index) => index % 251);
  feed.write(flood);
  feed.write(Uint8Array.of(7), done);
  vi.runAllTimers();
  expect(bytes().join()).toBe([...flood, 7].join());
  expect(done).toHaveBeenCalledOnce();
  expect(rests()).toBeGreaterThan(2);
});

test("a redraw is not held back", () => {
  const { feed, rests } = slowTerminal();
  feed.write(new Uint8Array(64 << 10));
  vi.runAllTimers();
  expect(rests()).toBe(0);
});

test("after a key a flood is read without rests", () => {
  const { feed, rests } = slowTerminal();
  feed.write(new Uint8Array(1 << 20));
  feed.hurry();
  vi.runAllTimers();
  expect(rests()).toBe(0);
});

test("what was cleared is never read, and what comes next is", () => {
  const [{ feed, bytes }, done] = [slowTerminal(), vi.fn()];
  feed.write(Uint8Array.of(1));
  feed.write(Uint8Array.of(2), done);
  feed.clear();
  feed.write(Uint8Array.of(3));
  vi.runAllTimers();
  expect([bytes(), done.mock.calls]).toEqual([[1, 3], []]);
});

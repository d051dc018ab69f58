import { beforeEach, describe, expect, test } from "vitest";
import { comments, dropComment, pickLine, sendComment, writeComment } from "../src/state/comments";
import { editSession, openSessionDraft, sessionDraft, startSession } from "../src/state/sessionDraft";
import { storedForm } from "../src/state/stored";
import { beginNextTask, editTask, taskDraft } from "../src/state/taskDraft";
import { answering, lose, refused } from "./daemon";

test("a stored form comes back, with the fields that it lacked", () => {
  storedForm("form", { a: "" }).edit({ a: "typed" });
  expect(storedForm("form", { a: "", b: "new" }).fields.value).toEqual({ a: "typed", b: "new" });
});

test("an edit keeps what another tab has stored", () => {
  const [here, there] = [storedForm("shared", { a: "", b: "" }), storedForm("shared", { a: "", b: "" })];
  there.edit({ a: "there" });
  dispatchEvent(new StorageEvent("storage", { key: "shared" }));
  here.edit({ b: "here" });
  expect(storedForm("shared", {}).fields.value).toEqual({ a: "there", b: "here" });
});

test("the next task keeps the agents, and has a key of its own", () => {
  editTask({ prompt: "one", agents: ["pi"] });
  const { key } = taskDraft.value;
  beginNextTask();
  expect(taskDraft.value).toMatchObject({ prompt: "", agents: ["pi"] });
  expect(taskDraft.value.key).not.toBe(key);
});

describe("a new session", () => {
  const start = (prompt: string) => {
    editSession({ prompt });
    return startSession({ prompt }, null);
  };
  const made = (repeated: boolean) => () => ({ name: "pi-1", repeated });
  beforeEach(() => {
    editSession({ prompt: "" });
    openSessionDraft(null);
  });

  test("keeps its place only together with a message", () => {
    editSession({ folder: "/old", prompt: "typed" });
    openSessionDraft("box");
    expect(sessionDraft.value).toMatchObject({ host: null, folder: "/old", prompt: "typed" });
    editSession({ prompt: " " });
    openSessionDraft("box");
    expect(sessionDraft.value).toMatchObject({ host: "box", folder: null });
  });

  test.each([
    ["the same message", "one", true],
    ["a corrected message, if the first never arrived", "two", false],
  ])("starts once after a lost answer, with %s", async (_, prompt, repeated) => {
    const calls = answering(lose, made(repeated));
    await expect(start("one")).rejects.toThrow("only once");
    await start(prompt);
    expect(calls[1]?.[1].key).toBe(calls[0]?.[1].key);
    expect(sessionDraft.value.prompt).toBe("");
  });

  test("keeps a correction that came too late, and can start that too", async () => {
    const calls = answering(lose, made(true), made(false));
    await expect(start("one")).rejects.toThrow();
    await expect(start("two")).rejects.toThrow("pi-1 had been started before your last changes");
    expect(sessionDraft.value.prompt).toBe("two");
    await start("two");
    expect(calls[2]?.[1].key).not.toBe(calls[0]?.[1].key);
  });

  test("is not tied to one that has ended, and hears only the cause", async () => {
    const calls = answering(() => refused("conflict", "it is ended"), made(false));
    await expect(start("one")).rejects.toThrow(/^it is ended$/);
    await start("one");
    expect(calls[1]?.[1].key).not.toBe(calls[0]?.[1].key);
  });
});

describe("a comment", () => {
  const line = { kind: "added", text: "x", after: 3 } as const;
  const send = () => sendComment("a", comments.value.a ?? expect.unreachable(), {});
  beforeEach(() => {
    dropComment("a");
    pickLine("a", "f", line);
    writeComment("a", "why?");
  });

  test("follows to another line, and never to another session", () => {
    pickLine("a", "g", line);
    pickLine("b", "f", line);
    expect(comments.value).toMatchObject({ a: { path: "g", text: "why?" }, b: { text: "" } });
  });

  test("stays until it has been sent, and is sent again with the same key", async () => {
    const calls = answering(lose, () => ({}));
    await expect(send()).rejects.toThrow();
    await send();
    expect(calls[1]).toEqual(calls[0]);
    expect(comments.value.a).toBeUndefined();
  });

  test("keeps what was typed while it was on its way", async () => {
    answering(() => writeComment("a", "why? and more") ?? {});
    await send();
    expect(comments.value.a?.text).toBe("why? and more");
  });
});

import { beforeEach, expect, test, vi } from "vitest";

function load() {
  vi.resetModules();
  return import("../src/api/token");
}

beforeEach(() => {
  localStorage.clear();
  for (const key of ["token", "theme", "draft one"]) localStorage.setItem(key, "kept");
});

test("a revoked browser loads the page once more, and keeps only its look", async () => {
  const reload = vi.spyOn(location, "replace").mockImplementation(() => {});
  const first = await load();
  first.reloadWhenRevoked();
  first.loseToken("revoked");
  (await load()).reloadWhenRevoked();
  expect(reload).toHaveBeenCalledOnce();
  expect(Object.keys(localStorage).sort()).toEqual(["loss", "theme"]);
});

test("a browser that lost its token to a reboot keeps its drafts", async () => {
  (await load()).loseToken("exposed");
  expect([(await load()).loss.value, localStorage.getItem("draft one")]).toEqual(["exposed", "kept"]);
});

test("a browser that has paired again erases nothing more", async () => {
  const page = await load();
  page.loseToken("revoked");
  page.keepToken("new");
  expect([(await load()).loss.value, localStorage.getItem("draft one")]).toEqual([null, "kept"]);
});

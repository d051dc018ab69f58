import { expect, test } from "vitest";
import type { Request } from "../src/api/types";
import { cardDraft, dropSettledAnswers, editCard } from "../src/state/answers";
import { epoch } from "../src/state/link";
import { requests } from "../src/state/sessions";

test("what was typed on a card is stored until its request is known to be settled", () => {
  editCard("open", { reason: "not yet" });
  editCard("settled", { reason: "too late" });
  dropSettledAnswers();
  expect(localStorage.length).toBe(2);
  requests.value = [{ id: "open" } as Request];
  epoch.value++;
  expect([Object.keys(localStorage), cardDraft("open").reason]).toEqual([["answer open"], "not yet"]);
});

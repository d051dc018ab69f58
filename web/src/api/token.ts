/** This browser's token. It lives in localStorage, which unlike a cookie belongs to this port alone. */

import { batch, computed, signal } from "@preact/signals";

/** Why the daemon no longer takes a token: a person revoked it, or byre did when the port was left free. */
export type Loss = "revoked" | "exposed";

const KEPT_WHEN_REVOKED = ["loss", "theme", "sound"];

export const token = signal<string | null>(null);
export const loss = signal<Loss | null>(null);
const isRevoked = computed(() => loss.value === "revoked");

function read(): void {
  batch(() => {
    token.value = localStorage.getItem("token");
    loss.value = token.value ? null : (localStorage.getItem("loss") as Loss | null);
  });
}

export function keepToken(given: string): void {
  localStorage.setItem("token", given);
  read();
}

export function loseToken(why: Loss | null): void {
  if (why) localStorage.setItem("loss", why);
  else localStorage.removeItem("loss");
  localStorage.removeItem("token");
  read();
}

/** From now on a revocation loads the page anew, which empties its memory and erases what it has stored. */
export function reloadWhenRevoked(): void {
  let was = wasErased;
  isRevoked.subscribe((is) => {
    if (is && !was) location.replace("/");
    was = is;
  });
}

read();
addEventListener("storage", read);
// Whoever revokes a device no longer trusts those who hold it. This runs before any draft is read.
const wasErased = isRevoked.peek();
if (wasErased) {
  for (const key of Object.keys(localStorage)) if (!KEPT_WHEN_REVOKED.includes(key)) localStorage.removeItem(key);
  sessionStorage.clear();
}

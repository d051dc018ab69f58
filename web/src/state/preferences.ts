/** What this browser is like, and what its user has chosen. */

import { computed, effect, type Signal, signal } from "@preact/signals";

function matching(query: string): Signal<boolean> {
  const media = matchMedia(query);
  const matches = signal(media.matches);
  media.addEventListener("change", () => {
    matches.value = media.matches;
  });
  return matches;
}

function kept<Value extends string>(key: string, initial: Value): Signal<Value> {
  const value = signal((localStorage.getItem(key) as Value | null) ?? initial);
  effect(() => localStorage.setItem(key, value.value));
  addEventListener("storage", (event) => {
    if (event.key === key && event.newValue) value.value = event.newValue as Value;
  });
  return value;
}

export const isMac = /Mac|iPhone|iPad/.test(navigator.userAgent);
/** A phone is still one when it is turned on its side. */
export const isPhone = matching("(max-width: 720px), (pointer: coarse) and (max-height: 500px)");
export const theme = kept<"system" | "light" | "dark">("theme", "system");
export const sound = kept<"on" | "off">("sound", "on");

const prefersDark = matching("(prefers-color-scheme: dark)");
export const isDark = computed(() => (theme.value === "system" ? prefersDark.value : theme.value === "dark"));

effect(() => {
  const root = document.documentElement;
  root.dataset.theme = isDark.value ? "dark" : "light";
  root.dataset.layout = isPhone.value ? "phone" : "desk";
  document.querySelector("meta[name=theme-color]")?.setAttribute("content", isDark.value ? "#16181d" : "#f6f6f4");
});

/** iOS lays its keyboard over the page instead of shrinking it, so the page is fitted to what is left. */
function fitViewport(): void {
  if (!visualViewport || visualViewport.scale > 1.01) return;
  document.documentElement.style.setProperty("--visible-height", `${visualViewport.height}px`);
  document.documentElement.style.setProperty("--visible-top", `${visualViewport.offsetTop}px`);
}
window.visualViewport?.addEventListener("resize", fitViewport);
window.visualViewport?.addEventListener("scroll", fitViewport);

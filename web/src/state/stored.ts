/** What has been typed, in this browser's storage: one key for each thing, so that two tabs overwrite little. */

import { signal } from "@preact/signals";

export function store(key: string, value: object | null): void {
  try {
    if (value) localStorage.setItem(key, JSON.stringify(value));
    else localStorage.removeItem(key);
  } catch {
    localStorage.removeItem(key); // Too large to store. It is still in memory until the tab closes.
  }
}

export function stored<Value extends object>(key: string): Value | null {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/** What follows the word in each key that begins with it. */
export function storedUnder(word: string): string[] {
  return Object.keys(localStorage).flatMap((key) => (key.startsWith(`${word} `) ? key.slice(word.length + 1) : []));
}

/** Fields that outlive a reload, and are the same in every tab. */
export function storedForm<Fields extends object>(key: string, blank: Fields) {
  const read = (): Fields => ({ ...blank, ...stored<Fields>(key) });
  const fields = signal(read());
  addEventListener("storage", (event) => {
    if (event.key === key) fields.value = read();
  });
  const edit = (change: Partial<Fields>) => {
    fields.value = { ...fields.peek(), ...change };
    store(key, fields.peek());
  };
  return { fields, edit };
}

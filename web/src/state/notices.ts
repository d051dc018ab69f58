/** Short messages that come and go. */

import { signal } from "@preact/signals";

export interface Notice {
  text: string;
  /** A note is not an error, but is shown for as long as one. */
  kind: "news" | "note" | "problem";
  /** Where a click on it leads. */
  place?: string;
}

export const notices = signal<readonly Notice[]>([]);

export function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

export function tell(text: string, kind: Notice["kind"] = "news", place?: string): void {
  const notice = { text, kind, place };
  notices.value = [...notices.value.filter((other) => other.text !== text).slice(-3), notice];
  setTimeout(() => dismiss(notice), kind === "news" ? 4000 : 12_000);
}

/** The result, or undefined once the user has been told why there is none. */
export async function attempt<Result>(work: Promise<Result>): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    tell((error as Error).message, "problem");
    return undefined;
  }
}

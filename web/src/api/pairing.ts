/** Trading a one-time code for this browser's token. */

import { signal } from "@preact/signals";
import { call } from "./http";
import { keepToken, token } from "./token";

export const pairingProblem = signal("");

const BROWSERS = { "Edg/": "Edge", Firefox: "Firefox", Chrom: "Chrome", CriOS: "Chrome", Safari: "Safari" };
const SYSTEMS = { iPhone: "iPhone", iPad: "iPad", Android: "Android", Mac: "macOS", Win: "Windows", Linux: "Linux" };

function named(names: Record<string, string>): string | undefined {
  return Object.entries(names).find(([mark]) => navigator.userAgent.includes(mark))?.[1];
}

export async function pair(code: string): Promise<void> {
  const name = `${named(BROWSERS) ?? "A browser"} on ${named(SYSTEMS) ?? "another system"}`;
  try {
    keepToken((await call("pair", { code, name })).token);
    pairingProblem.value = "";
  } catch (error) {
    pairingProblem.value = (error as Error).message;
  }
}

/** A paired browser keeps its token, with the code's rights. The code is used up, since others may have seen the link. */
export async function pairFromLink(): Promise<void> {
  const code = location.hash.match(/^#pair=(.+)/)?.[1];
  if (!code) return;
  history.replaceState(null, "", "/");
  if (token.value) await call("pairing.spend", { code }).catch(() => {});
  if (!token.value) await pair(code);
}

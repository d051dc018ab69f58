/** Merging, pushing or picking work that has been shown. */

import { useState } from "preact/hooks";
import { call, Refusal } from "../api/http";
import type { Diff, Session } from "../api/types";
import { storedForm } from "./stored";

/** By session, the commit message that has been typed. It outlives its sheet, which closes to look again. */
export const { fields: commitMessages, edit: editCommitMessages } = storedForm<Record<string, string | undefined>>(
  "commit messages",
  {},
);

/** Whether the refusal came as the work is no longer what was shown. Trying again could then never succeed. */
export async function isOutdated(error: unknown, session: Session, shown: Diff): Promise<boolean> {
  if (!(error instanceof Refusal && error.code === "conflict")) return false;
  const now = await call("sessions.diff", { session: session.id, format: "none" }).catch(() => shown);
  return now.range.split("..")[1] !== shown.range.split("..")[1];
}

export function useShipping(session: Session, shown: Diff) {
  const [state, setState] = useState({ busy: false, problem: "", outdated: false });
  async function ship(work: () => Promise<unknown>): Promise<void> {
    setState({ busy: true, problem: "", outdated: false });
    try {
      await work();
      setState({ busy: false, problem: "", outdated: false });
    } catch (error) {
      setState({ busy: false, problem: (error as Error).message, outdated: await isOutdated(error, session, shown) });
    }
  }
  return { ...state, ship };
}

/** The properties of a field that holds it. */
export function commitMessageOf({ id }: Session) {
  const onInput = (event: Event) => editCommitMessages({ [id]: (event.currentTarget as HTMLTextAreaElement).value });
  return { value: commitMessages.value[id] ?? "", onInput };
}

/** Where a session's work stands: its check and its pull request. */

import { CircleCheck, CircleX, GitPullRequest, LoaderCircle } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api/http";
import type { Check, PullRequest, Session } from "../api/types";
import { agentOf, hasCrashed } from "../state/sessions";
import { escaped, plural } from "../state/wording";
import { hasFeedback, isOpen, sendBack } from "../state/work";

const CHECKS = {
  running: [LoaderCircle, "checking"],
  passed: [CircleCheck, "check passed"],
  failed: [CircleX, "check failed"],
} as const;

function wordsFor(pull: PullRequest): string {
  const checks = pull.checks !== "none" && `checks ${pull.checks}`;
  const details = isOpen(pull) ? [checks, pull.comments > 0 && plural(pull.comments, "comment")] : [];
  return [`#${pull.number} ${pull.state}`, ...details].filter(Boolean).join(", ");
}

/** For a row of a list. */
export function Marks({ session }: { session: Session }) {
  const { check, pull_request: pull, ports, unmerged, mid_turn: midTurn } = session;
  const [Icon, words] = check ? CHECKS[check] : [];
  if (!(check || pull || ports.length || unmerged || midTurn || hasCrashed(session))) return null;
  return (
    <span class="marks">
      {hasCrashed(session) && <span class="failed">crashed</span>}
      {midTurn && <span class="clash">was in mid-turn</span>}
      {unmerged && <span class="clash">unmerged</span>}
      {Icon && (
        <span class={check ?? ""}>
          <Icon size={12} class={check === "running" ? "spin" : ""} /> {words}
        </span>
      )}
      {pull && (
        <span class={hasFeedback(pull) ? "failed" : ""}>
          <GitPullRequest size={12} /> {wordsFor(pull)}
        </span>
      )}
      {ports.map((port) => (
        <span key={port}>:{port}</span>
      ))}
    </span>
  );
}

export function Standing({ session }: { session: Session }) {
  const [result, setResult] = useState<Check | null>(null);
  useEffect(() => {
    setResult(null);
    if (session.check !== "failed") return;
    const stop = new AbortController();
    call("sessions.checked", { session: session.id }, stop.signal).then(setResult, () => {});
    return () => stop.abort();
  }, [session.id, session.check]);

  const { check, pull_request: pull } = session;
  const [Icon, words] = check ? CHECKS[check] : [];
  const send = (what: "check" | "pull_request") =>
    agentOf(session)?.plain === false && (
      <button type="button" class="button" data-guard={what} onClick={() => sendBack(session, what)}>
        Send to {session.agent}
      </button>
    );
  return (
    <>
      {Icon && (
        <div class={`trouble outcome ${check}`} role="status">
          <Icon size={15} class={check === "running" ? "spin" : ""} />
          <span>
            <b>{words}</b>
            {result?.merged_into && ` on the result of a merge into ${result.merged_into}`}
          </span>
          {check === "failed" && send("check")}
        </div>
      )}
      {result?.output && (
        <pre class="output check-output" role="log" ref={(log) => log?.scrollTo(0, log.scrollHeight)}>
          {escaped(result.output)}
        </pre>
      )}
      {pull && (
        <div class={`trouble outcome ${hasFeedback(pull) ? "failed" : ""}`} role="status">
          <GitPullRequest size={15} />
          <span>
            <a href={/^https?:\/\//.test(pull.url) ? pull.url : undefined} target="_blank" rel="noreferrer">
              Pull request {wordsFor(pull)}
            </a>
          </span>
          {hasFeedback(pull) && send("pull_request")}
        </div>
      )}
    </>
  );
}

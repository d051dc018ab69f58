import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Event } from "../api/events";
import { call } from "../api/http";
import type { Setup } from "../api/types";
import { listeners } from "../state/link";
import { boundTo } from "../state/sessionDraft";
import { workspaceRecords } from "../state/sessions";
import { escaped } from "../state/wording";

/** The part of the new session's form that is about its worktree. */
export function WorktreeFields({ folder, host, starting }: { folder: string; host: string | null; starting: boolean }) {
  const [setup, setSetup] = useState<Setup | null>(null);
  const [output, setOutput] = useState("");
  const log = useRef<HTMLPreElement>(null);

  useEffect(() => {
    setSetup(null);
    if (!folder) return;
    const stop = new AbortController();
    // If the folder is wrong, starting says so.
    const ask = () => call("workspaces.setup", { path: folder, host }, stop.signal).then(setSetup, () => {});
    const typing = setTimeout(ask, 200);
    return () => {
      clearTimeout(typing);
      stop.abort();
    };
  }, [folder, host]);
  useLayoutEffect(() => {
    setOutput("");
    const listen = (event: Event) => {
      if (event.type !== "workspace.setup" || !starting) return;
      const root = workspaceRecords.peek().get(event.data.workspace)?.root;
      if (!setup || root === setup.repository) setOutput((text) => (text + event.data.text).slice(-20_000));
    };
    listeners.add(listen);
    return () => listeners.delete(listen);
  }, [starting]);
  useLayoutEffect(() => {
    log.current?.scrollTo(0, log.current.scrollHeight);
    log.current?.scrollIntoView({ block: "nearest" });
  }, [output]);

  return (
    <>
      <div class="pair">
        <label>
          Branch
          <input {...boundTo("branch")} placeholder="From its name" autocapitalize="off" autocomplete="off" />
        </label>
        <label>
          Base
          <input {...boundTo("base")} placeholder="Current branch" autocapitalize="off" autocomplete="off" />
        </label>
      </div>
      <label>
        Or start on a pull request
        <input
          {...boundTo("pullRequest")}
          inputMode="numeric"
          pattern="#?[0-9]+"
          placeholder="Its number"
          autocomplete="off"
        />
      </label>
      {setup && <TrustField setup={setup} />}
      {output && (
        <pre class="output" ref={log} role="log" aria-label="Set-up output">
          {output.replace(/\p{Cc}\[[\d;?]*[A-Za-z]/gu, "").replace(/\r\n?/g, "\n")}
        </pre>
      )}
    </>
  );
}

/** Ticked, it gives its form `trust`: the commands that were shown, as JSON. */
export function TrustField({ setup }: { setup: Setup }) {
  const commands = JSON.stringify(Object.values(setup.commands));
  return setup.trusted ? null : (
    <div class="trust">
      <label class="tick">
        <input type="checkbox" name="trust" data-guard={commands} value={commands} /> Trust this repository's commands
      </label>
      <Commands setup={setup} />
    </div>
  );
}

export function Commands({ setup }: { setup: Setup }) {
  const lines = Object.entries(setup.commands).map(([key, command]) => `${key}: ${command}`);
  return <pre class="output whole">{escaped(lines.join("\n"))}</pre>;
}

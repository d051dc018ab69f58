/** Where a session, or a fork of it, carries on. */

import { LoaderCircle } from "lucide-preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { call, randomKey } from "../api/http";
import type { Session } from "../api/types";
import { origin, select } from "../state/actions";
import { callOff, canCallOff, moves, moveTo, progressOf, tellNotes, useAccounts } from "../state/moves";
import { tell } from "../state/notices";
import { openSheet } from "../state/place";
import { agents, hosts, requests, sessions, userHome } from "../state/sessions";
import { Allowance } from "./Accounts";
import { FormError, submitting } from "./parts";
import { Sheet } from "./Sheet";

const ABOUT_AGENTS =
  "Another account of the same agent keeps this conversation (Claude Code, Codex, Pi, OMP). Anything else is a " +
  "handover: a new conversation, which starts from an excerpt of this one.";
const ABOUT_MACHINES =
  "The same conversation goes on in a new worktree there, with its commits and uncommitted work. Ignored files and " +
  "secrets stay behind.";

/** Those that are known to be in use come first, and those that the user has configured before byre's own. */
function agentsFor(session: Session): string[] {
  const known = agents.peek();
  const asked = requests.peek().find((request) => request.about === "limit" && request.session === session.id);
  const used = [...sessions.peek().values()].flatMap(({ host, agent }) => (host === session.host ? agent : []));
  // The daemon lists byre's own agents, which end with the shell, and then the user's.
  const configured = known.slice(known.findIndex(({ name }) => name === "shell") + 1).map(({ name }) => name);
  const names = known.flatMap(({ name, plain }) => (plain ? [] : name));
  const first = [...(asked?.questions[0]?.options ?? []), ...configured, ...used];
  return [...new Set([...first, ...names])].filter((name) => names.includes(name) && name !== session.agent);
}

function AgentOptions(props: { session: Session; names: string[]; chosen: string; choose: (name: string) => void }) {
  const accounts = useAccounts();
  const told = Array.isArray(accounts) ? accounts.filter(({ host }) => host === props.session.host) : [];
  return (
    <fieldset class="destinations" aria-label="Account or agent">
      {props.names.map((name) => {
        const account = told.find(({ agent }) => agent === name);
        return (
          <label key={name} class="option">
            <input type="radio" name="agent" checked={name === props.chosen} onChange={() => props.choose(name)} />
            {name}
            {account && <Allowance account={account} />}
          </label>
        );
      })}
    </fieldset>
  );
}

/** The sheet may be closed while its work goes on, and another may be open by the time that ends. */
function useSubmission() {
  const [problem, setProblem] = useState("");
  const isOpen = useRef(true);
  useEffect(
    () => () => {
      isOpen.current = false;
    },
    [],
  );
  async function submit(work: () => Promise<unknown>) {
    setProblem("");
    try {
      await work();
      if (isOpen.current) openSheet(null);
    } catch (error) {
      if (isOpen.current) setProblem((error as Error).message);
      else tell((error as Error).message, "problem");
    }
  }
  return { problem, setProblem, submit };
}

export function Move({ session }: { session: Session }) {
  const names = useMemo(() => agentsFor(session), []);
  const machines = [
    ...(session.host ? [{ name: "local", state: "up" }] : []),
    ...hosts.value.filter(({ name }) => name !== session.host),
  ];
  const [toMachine, setToMachine] = useState(false);
  const [agent, setAgent] = useState("");
  const [host, setHost] = useState(machines.length === 1 ? (machines[0]?.name ?? "") : "");
  const [folder, setFolder] = useState("");
  const { problem, setProblem, submit } = useSubmission();
  const waits = moves.value.has(session.id);
  const called = (name: string) => (name === "local" ? "this machine" : name);
  const cwd = folder.trim().replace(/^~(?=\/|$)/, () => (host === "local" ? userHome.value : "~")) || null;
  const move = () => (toMachine ? moveTo(session, called(host), { host, cwd }) : moveTo(session, agent, { agent }));
  return (
    <Sheet label="Move">
      <form class="fields" onSubmit={submitting(() => waits || submit(move))}>
        <h2 class="clipped">Move {session.name}</h2>
        {waits ? (
          <p role="status">{progressOf(session)}</p>
        ) : (
          <>
            {machines.length > 0 && (
              <div class="segments kinds">
                {[false, true].map((machine) => (
                  <button
                    key={String(machine)}
                    type="button"
                    aria-pressed={machine === toMachine}
                    onClick={() => {
                      setToMachine(machine);
                      setProblem("");
                    }}
                  >
                    {machine ? "Machine" : "Account or agent"}
                  </button>
                ))}
              </div>
            )}
            {toMachine ? (
              <>
                <fieldset class="destinations" aria-label="Machine">
                  {machines.map(({ name, state }) => (
                    <label key={name} class="option">
                      <input type="radio" name="host" checked={name === host} onChange={() => setHost(name)} />
                      {called(name)}
                      {state !== "up" && <span class="allowance limited">{state}</span>}
                    </label>
                  ))}
                </fieldset>
                <label>
                  Its checkout there
                  <input
                    placeholder="Optional, if byre knows one"
                    value={folder}
                    onInput={(event) => setFolder(event.currentTarget.value)}
                    autocapitalize="off"
                    spellcheck={false}
                  />
                </label>
              </>
            ) : (
              <AgentOptions session={session} names={names} chosen={agent} choose={setAgent} />
            )}
            <p class="meaning">{toMachine ? ABOUT_MACHINES : ABOUT_AGENTS}</p>
          </>
        )}
        <FormError text={problem} />
        <div class="choices" key={String(waits)}>
          <button type="button" class="button" onClick={() => openSheet(null)}>
            {waits ? "Leave it waiting" : "Cancel"}
          </button>
          {waits ? (
            <CallOff session={session} />
          ) : (
            <button type="submit" class="button primary" disabled={!(toMachine ? host : agent)}>
              Move
            </button>
          )}
        </div>
      </form>
    </Sheet>
  );
}

function CallOff({ session }: { session: Session }) {
  return (
    <button type="button" class="button" data-guard={session.id} onClick={() => callOff(session)}>
      Call it off
    </button>
  );
}

export function MoveProgress({ session }: { session: Session }) {
  return (
    <div class="trouble" role="status">
      <LoaderCircle size={15} class="spin" />
      <span>
        <b>{progressOf(session)}</b>
      </span>
      {canCallOff(session) && <CallOff session={session} />}
    </div>
  );
}

export function Fork({ session }: { session: Session }) {
  const names = useMemo(() => agentsFor(session), []);
  const [agent, setAgent] = useState("");
  const [forking, setForking] = useState(false);
  const key = useMemo(randomKey, [agent]);
  const { problem, submit } = useSubmission();
  async function fork() {
    setForking(true);
    const params = { session: session.id, agent, key, origin: origin() };
    const copy = await call("sessions.fork", params).finally(() => setForking(false));
    select(copy);
    tellNotes(copy);
  }
  return (
    <Sheet label="Fork">
      <form class="fields" onSubmit={submitting(() => submit(fork))}>
        <h2 class="clipped">Fork {session.name} with</h2>
        <AgentOptions session={session} names={names} chosen={agent} choose={setAgent} />
        <p class="meaning">{ABOUT_AGENTS}</p>
        <FormError text={problem} />
        <div class="choices">
          <button type="button" class="button" onClick={() => openSheet(null)}>
            Cancel
          </button>
          <button type="submit" class="button primary" disabled={forking || !agent}>
            {forking ? "Forking…" : "Fork"}
          </button>
        </div>
      </form>
    </Sheet>
  );
}

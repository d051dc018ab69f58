/** The fields of a form that say where: on which machine, and in which folder. */

import { useMemo } from "preact/hooks";
import { selected } from "../state/place";
import { hosts, rootOf, sessions, userHome, workspaceRecords } from "../state/sessions";
import { shortPath } from "../state/wording";

export const ANY_HOST = "any";

export interface Where {
  host: string | null;
  /** Null until the person types one. */
  folder: string | null;
}

/** Those in use, the newest first. For a worktree, the checkout that it was made from. */
function foldersOn(host: string | null): string[] {
  const recent = [...sessions.peek().values()].sort((one, other) => other.since - one.since);
  const used = [selected.peek(), ...recent].flatMap((session) =>
    session?.host === host ? (session.base ? rootOf(session) : session.cwd) : [],
  );
  const named = [...workspaceRecords.peek().values()].map(({ root }) => root);
  return [...new Set(host ? used : [...used, ...named].map(shortPath))];
}

/** With any host, the folder is this machine's, and its repository is looked for on the others. */
export function hostOfFolder({ host }: Pick<Where, "host">): string | null {
  return host === ANY_HOST ? null : host;
}

export function usePlace(where: Where) {
  const host = hostOfFolder(where);
  const folders = useMemo(() => foldersOn(host), [host]);
  const folder = where.folder ?? folders[0] ?? "~";
  const cwd = folder
    .trim()
    .replace(/^~(?=\/|$)/, () => (host ? "~" : userHome.value))
    .replace(/(?<=.)\/+$/, "");
  return { host: where.host, folders, folder, cwd };
}

interface Props {
  place: ReturnType<typeof usePlace>;
  onChange: (where: Where) => void;
  offersAny?: boolean;
}

export function PlaceFields({ place: { host, folders, folder }, onChange, offersAny }: Props) {
  return (
    <>
      {hosts.value.length > 0 && (
        <label>
          Machine
          <select
            value={host ?? ""}
            onChange={(event) => onChange({ host: event.currentTarget.value || null, folder: null })}
          >
            <option value="">This machine</option>
            {hosts.value.map(({ name, state }) => (
              <option key={name} value={name} disabled={state === "down"}>
                {state === "up" ? name : `${name} (${state})`}
              </option>
            ))}
            {offersAny && <option value={ANY_HOST}>Any that has room and this repository</option>}
          </select>
        </label>
      )}
      <label>
        Folder
        <input
          name="cwd"
          list="folders"
          value={folder}
          onInput={(event) => onChange({ host, folder: event.currentTarget.value })}
          required
          autocapitalize="off"
          spellcheck={false}
        />
      </label>
      <datalist id="folders">
        {folders.map((folder) => (
          <option key={folder} value={folder} />
        ))}
      </datalist>
    </>
  );
}

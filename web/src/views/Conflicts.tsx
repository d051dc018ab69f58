import { TriangleAlert } from "lucide-preact";
import type { Session } from "../api/types";
import { sessions } from "../state/sessions";
import { some } from "../state/wording";

export function Conflicts({ conflicts, base }: Pick<Session, "conflicts" | "base">) {
  if (!conflicts.length) return null;
  return (
    <div class="trouble conflict" role="status">
      <TriangleAlert size={15} />
      <span>
        {conflicts.map(({ session: other, files }) => (
          <p key={other ?? ""}>
            <b>
              Conflicts with {other ? (sessions.value.get(other)?.name ?? "another session") : (base ?? "its base")}
            </b>{" "}
            in {some(files)}.
          </p>
        ))}
      </span>
    </div>
  );
}

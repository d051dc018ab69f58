import type { Session, Usage } from "../api/types";
import { quotaLeft } from "../state/moves";
import { openSheet } from "../state/place";
import { count, forkOf } from "../state/wording";
import { addressOf, servicesOf } from "../state/work";

interface Figure {
  text: string;
  /** How much of something is used up, in per cent. */
  used?: number;
  isQuota?: boolean;
}

function context({ context_tokens: tokens, context_window: window }: Usage): Figure | undefined {
  if (tokens == null) return window ? { text: `${count(window)} window` } : undefined;
  if (!window) return { text: `${count(tokens)} in context` };
  const used = (100 * tokens) / window;
  return { text: `context ${used > 0 && used < 1 ? "<1" : Math.round(used)}% of ${count(window)}`, used };
}

/** What is unknown is left out, never shown as zero. */
function figuresOf(session: Session): Figure[] {
  const { agent, usage } = session;
  const { input_tokens: input, output_tokens: output, cost_usd: cost } = usage;
  const tokens = [input != null && `${count(input)} in`, output != null && `${count(output)} out`];
  const figures = [
    session.state === "idle" && session.reason,
    usage.model,
    usage.effort && `effort ${usage.effort}`,
    context(usage),
    ...(usage.quotas ?? []).map((quota) => ({ text: quotaLeft(quota), used: quota.used_percent, isQuota: true })),
    tokens.filter(Boolean).join(", "),
    cost != null && (cost > 0 && cost < 0.005 ? "<$0.01" : `$${cost.toFixed(2)}`),
    [agent, usage.version].filter(Boolean).join(" "),
    forkOf(session),
  ];
  return figures.flatMap((figure) => (!figure ? [] : typeof figure === "string" ? { text: figure } : figure));
}

export function StatusStrip({ session }: { session: Session }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do
    <ul class="status-strip" aria-label="Status" tabIndex={0}>
      {[session, ...servicesOf(session)].flatMap((one) =>
        one.ports.map((port) => (
          <li key={port}>
            <a href={addressOf(one, port)} target="_blank" rel="noreferrer">
              {one.service ?? "port"} :{port}
            </a>
          </li>
        )),
      )}
      {figuresOf(session).map(({ text, used, isQuota }) => (
        <li key={text}>
          {used != null && (
            <span class={`gauge${used >= 85 ? " high" : ""}`} style={{ "--used": `${Math.min(100, used)}%` }} />
          )}
          {isQuota ? (
            <button type="button" title="Every account's quota" onClick={() => openSheet("accounts")}>
              {text}
            </button>
          ) : (
            text
          )}
        </li>
      ))}
    </ul>
  );
}

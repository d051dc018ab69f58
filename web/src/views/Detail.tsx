import { escaped } from "../state/wording";

const MOST_COLOURED = 3000;
const SIGNS: Record<string, string> = { "+": "added", "-": "removed" };

/** A whole command or edit. Lines wrap, so that none can keep its end out of sight. */
export function Detail({ text }: { text: string }) {
  const lines = escaped(text).split("\n");
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do
    <pre class="detail" tabIndex={0}>
      {lines.length > MOST_COLOURED
        ? lines.join("\n")
        : lines.map((line, index) => (
            <span key={index} class={SIGNS[line.charAt(0)]}>
              {`${line}\n`}
            </span>
          ))}
    </pre>
  );
}

/** Markdown as elements, never by way of HTML: markup in a reply stays text, and an image is only a link. */

import { Copy } from "lucide-preact";
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { attempt, tell } from "../state/notices";
import { IconButton } from "./parts";

/** A streamed reply is parsed anew with each piece. */
const LONGEST_PARSED = 100_000;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

export function Markdown({ text }: { text: string }) {
  return useMemo(() => {
    try {
      if (text.length <= LONGEST_PARSED) return <div class="markdown">{all(Lexer.lex(text, { gfm: true }))}</div>;
    } catch {
      // Nested more deeply than the stack allows.
    }
    return <div class="markdown verbatim">{text}</div>;
  }, [text]);
}

function all(tokens: Token[] = []): ComponentChildren[] {
  return tokens.map((token) => one(token as MarkedToken));
}

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 2)}`, null, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code text={token.text} />;
    case "list": {
      const items = token.items.map((item, index) => <li key={index}>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return <Table table={token} />;
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      return link(token.href, `Image: ${token.text || token.href}`);
    case "escape":
      return token.text;
    case "text":
      return token.tokens
        ? all(token.tokens)
        : token.text.replace(/&(#?\w+);/g, (whole, name) =>
            Object.hasOwn(ENTITIES, name) ? (ENTITIES[name] as string) : whole,
          );
    default:
      return <span class="verbatim">{token.raw}</span>;
  }
}

function link(href: string, children: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function Code({ text }: { text: string }) {
  const copy = () => attempt(navigator.clipboard.writeText(text).then(() => tell("Copied.")));
  return (
    <div class="code">
      <pre>{text}</pre>
      <IconButton icon={Copy} label="Copy" onClick={copy} />
    </div>
  );
}

function Table({ table }: { table: Tokens.Table }) {
  const row = (cells: Tokens.TableCell[]) => (
    <tr>{cells.map((cell) => h(cell.header ? "th" : "td", { style: { textAlign: cell.align } }, all(cell.tokens)))}</tr>
  );
  return (
    <table>
      <thead>{row(table.header)}</thead>
      <tbody>{table.rows.map(row)}</tbody>
    </table>
  );
}

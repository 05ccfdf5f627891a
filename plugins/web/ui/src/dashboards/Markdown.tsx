/** Markdown as nodes, never as HTML: tags stay text, and an image becomes a link to it. */
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import type { Widget } from "./api";

const SAFE_PROTOCOLS = ["http:", "https:", "mailto:"];
const WRAPPERS = { paragraph: "p", blockquote: "blockquote", strong: "b", em: "em", del: "del" };
/** The page and the tile have the levels above. */
const HEADING_OFFSET = 2;

/** Only a lone entity reaches the parser. */
const decoded = (text: string) =>
  text.replace(
    /&#?\w{1,32};/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent ?? "",
  );

function link(target: string, children: ComponentChildren) {
  const url = URL.canParse(target, location.href) && new URL(target, location.href);
  if (!url || !SAFE_PROTOCOLS.includes(url.protocol)) return children;
  return (
    <a href={url.href} rel="noreferrer">
      {children}
    </a>
  );
}

function table({ header, rows }: Tokens.Table) {
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h("tr", null, ...cells.map((c) => h(tag, { style: { textAlign: c.align } }, nodes(c.tokens))));
  return (
    <table>
      <thead>{row("th", header)}</thead>
      <tbody>{rows.map((cells) => row("td", cells))}</tbody>
    </table>
  );
}

function node(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "paragraph":
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(WRAPPERS[token.type], null, nodes(token.tokens));
    case "heading":
      return h(`h${Math.min(6, token.depth + HEADING_OFFSET)}`, null, nodes(token.tokens));
    case "list": {
      const items = token.items.map((item) => h("li", null, nodes(item.tokens)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return link(decoded(token.href), nodes(token.tokens));
    case "image":
      return link(decoded(token.href), decoded(token.text) || token.href);
    case "text":
      return token.tokens ? nodes(token.tokens) : decoded(token.text);
    case "escape":
      return token.text;
    case "br":
    case "hr":
      return h(token.type, null);
    case "space":
    case "def":
      return null;
    default:
      return token.raw;
  }
}

const nodes = (tokens: Token[]) => (tokens as MarkedToken[]).map(node);

const MOST_DEPTH = 40;
const tooDeep = (tokens: Token[] = [], depth = 0): boolean =>
  tokens.some(
    (token: Tokens.Generic) =>
      depth > MOST_DEPTH || tooDeep(token.tokens ?? token.items, depth + 1),
  );

function parsed(content: string): ComponentChildren {
  try {
    const tokens = Lexer.lex(content);
    if (!tooDeep(tokens)) return nodes(tokens);
  } catch {
    // Nested beyond what the lexer's stack holds.
  }
  return <p class="verbatim">{content}</p>;
}

export function Markdown({ widget }: { widget: Widget }) {
  const { content = "" } = widget.config;
  return <div class="prose">{useMemo(() => parsed(content), [content])}</div>;
}

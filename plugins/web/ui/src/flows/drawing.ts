/** A flow as cards and wires. Message names are all that joins them. */
import { arrange, type Box, grouped, type Link } from "./layout";
import { type Definition, type FlowNode, local } from "./types";

// These agree with canvas.css.
const [NODE_WIDTH, MESSAGE_WIDTH, HEAD, ROW, PADDING] = [188, 132, 48, 20, 5];
const MESSAGE_HEIGHT = 44;
const MOST_ROWS = 8;

/** A port's line on its node's card. The last may stand for `more` ports. */
export interface Row {
  side: "requires" | "provides";
  message: string;
  more?: number;
}

/** A node, or else a message that comes from outside or from several places. */
export interface Card extends Box {
  node?: FlowNode;
  rows: Row[];
  message?: string;
  role?: "input" | "outside" | "shared";
}

type End = { card: string; height: number; message: string };

function nodeCard(flow: string, node: FlowNode) {
  const rows: Row[] = [];
  const endsOf = (side: Row["side"]): End[] => {
    const first = rows.length;
    return node[side].map(({ name }, index) => {
      const message = local(flow, name);
      const more = index === MOST_ROWS - 1 ? node[side].length - index : 0;
      if (index < MOST_ROWS) rows.push({ side, message, more: more > 1 ? more : undefined });
      const row = first + Math.min(index, MOST_ROWS - 1);
      return { card: node.id, message, height: HEAD + PADDING + (row + 0.5) * ROW };
    });
  };
  const [requires, provides] = [endsOf("requires"), endsOf("provides")];
  const height = HEAD + (rows.length && rows.length * ROW + 2 * PADDING);
  return { card: { id: node.id, width: NODE_WIDTH, height, node, rows }, requires, provides };
}

export function draw({ name, mode, nodes, inputs }: Definition) {
  const drawn = nodes.map((node) => nodeCard(name, node));
  const byMessage = (side: Row["side"]) =>
    grouped(
      drawn.flatMap((node) => node[side]),
      (end) => end.message,
    );
  const [providers, consumers] = [byMessage("provides"), byMessage("requires")];
  const declared = new Set(inputs.map(({ spec }) => local(name, spec.name)));
  const [cards, links]: [Card[], Link[]] = [[], []];
  const join = (from: End, to: End) =>
    links.push({ from: from.card, to: to.card, heights: [from.height, to.height] });

  for (const message of new Set([...declared, ...consumers.keys()])) {
    const [sources, targets] = [providers.get(message) ?? [], consumers.get(message) ?? []];
    let [source] = sources;
    // Several providers meet in one card, so that wires add up and do not multiply.
    if (declared.has(message) || sources.length > 1 || (!source && mode === "live")) {
      const role = declared.has(message) ? "input" : source ? "shared" : "outside";
      const id = `message ${message}`;
      cards.push({ id, width: MESSAGE_WIDTH, height: MESSAGE_HEIGHT, rows: [], message, role });
      source = { card: id, height: MESSAGE_HEIGHT / 2, message };
      for (const provider of sources) join(provider, source);
    }
    if (source) for (const target of targets) join(source, target);
  }
  return arrange([...cards, ...drawn.map(({ card }): Card => card)], links);
}

export type Drawing = ReturnType<typeof draw>;

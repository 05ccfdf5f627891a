/** A flow as cards and wires. Message names are all that joins them. */
import { arrange, type Box, grouped, type Link } from "./layout";
import { type Definition, type FlowNode, local } from "./types";

// These agree with canvas.css.
const [NODE_WIDTH, MESSAGE_WIDTH, HEAD, ROW, PADDING] = [188, 132, 48, 20, 5];
const MESSAGE_HEIGHT = 44;
const MOST_ROWS = 8;
const [MANY_WIRES, MOST_LEAVING] = [300, 2 * MOST_ROWS];

/** A port's line on its node's card. The last may stand for `more` ports. */
export interface Row {
  side: "requires" | "provides";
  message: string;
  more?: number;
  /** The height that its wire leads to. Rows are sorted by it, so that wires cross less. */
  pull?: number;
}

/** A node, or else a message that comes from outside or from several places. */
export interface Card extends Box {
  node?: FlowNode;
  rows: Row[];
  message?: string;
  role?: "input" | "outside" | "shared";
}

type End = { card: Card; message: string; row?: Row };
type Wire = Link & { ends: [End, End] };

function nodeCard(flow: string, node: FlowNode) {
  const card: Card = { id: node.id, width: NODE_WIDTH, height: HEAD, node, rows: [] };
  const endsOf = (side: Row["side"]): End[] =>
    node[side].map(({ name }, index, { length }) => {
      const message = local(flow, name);
      const more = index === MOST_ROWS - 1 && length > MOST_ROWS ? length - index : undefined;
      if (index < MOST_ROWS) card.rows.push({ side, message, more });
      return { card, message, row: card.rows.at(-1) };
    });
  const [requires, provides] = [endsOf("requires"), endsOf("provides")];
  if (card.rows.length) card.height += card.rows.length * ROW + 2 * PADDING;
  return { card, requires, provides };
}

function wired({ name, mode, nodes, inputs }: Definition): [Card[], Wire[]] {
  const drawn = nodes.map((node) => nodeCard(name, node));
  const byMessage = (side: Row["side"]) =>
    grouped(
      drawn.flatMap((node) => node[side]),
      (end) => end.message,
    );
  const [providers, consumers] = [byMessage("provides"), byMessage("requires")];
  const declared = new Set(inputs.map(({ spec }) => local(name, spec.name)));
  const [cards, wires]: [Card[], Wire[]] = [[], []];
  const join = (from: End, to: End) =>
    wires.push({ from: from.card.id, to: to.card.id, ends: [from, to] });

  for (const message of new Set([...declared, ...consumers.keys()])) {
    const [sources, targets] = [providers.get(message) ?? [], consumers.get(message) ?? []];
    let [source] = sources;
    // Several providers meet in one card, so that wires add up and do not multiply.
    if (declared.has(message) || sources.length > 1 || (!source && mode === "live")) {
      const role = declared.has(message) ? "input" : source ? "shared" : "outside";
      const size = { width: MESSAGE_WIDTH, height: MESSAGE_HEIGHT };
      source = { message, card: { id: `message ${message}`, ...size, rows: [], message, role } };
      cards.push(source.card);
      for (const provider of sources) join(provider, source);
    }
    if (source) for (const target of targets) join(source, target);
  }
  return [[...cards, ...drawn.map(({ card }) => card)], wires];
}

const inOrder = (one: Row, other: Row) =>
  other.side.localeCompare(one.side) ||
  (one.more ?? 0) - (other.more ?? 0) ||
  (one.pull ?? 1e9) - (other.pull ?? 1e9);

const heightOf = ({ card, row }: End) =>
  row && HEAD + PADDING + (card.rows.indexOf(row) + 0.5) * ROW;

export function draw(definition: Definition) {
  const { links, ...placed } = arrange(...wired(definition));
  for (const { ends, heading } of links)
    for (const [index, { row }] of ends.entries()) if (row) row.pull ??= heading[index];
  for (const { rows } of placed.boxes) rows.sort(inOrder);
  const wires = links.map(({ from, to, ends, path }) => ({
    from,
    to,
    path: path(...ends.map(heightOf)),
  }));
  return { ...placed, wires };
}

export type Drawing = ReturnType<typeof draw>;

/** Hundreds of long wires are slow to paint, so of those only a few for each near card are drawn. */
export function wiresOf({ wires }: Drawing, near: Set<string>) {
  if (wires.length <= MANY_WIRES) return wires;
  const touching = wires.filter(({ from, to }) => near.has(from) || near.has(to));
  const byEnd = grouped(touching, ({ from, to }) =>
    !near.has(from) ? to : near.has(to) ? "" : from,
  );
  return [...byEnd].flatMap(([end, some]) => (end ? some.slice(0, MOST_LEAVING) : some));
}

/** Places boxes from left to right along their links, for the canvas and for a run's graph. */
import { Graph, layout } from "@dagrejs/dagre";

const [MARGIN, ROW_GAP, COLUMN_GAP, LOOP] = [16, 18, 56, 14];
// Dagre's time grows faster than the number of boxes, and than the columns that links cross.
const [MOST_BOXES, MOST_CROSSINGS] = [200, 1000];

const STEEPEST = 400;
const ARROW = "m-6,-4l6,4l-6,4";

export type Point = { x: number; y: number };
export type Size = { width: number; height: number };
export type Rectangle = Point & Size;
export type Box = Size & { id: string };

export interface Link {
  from: string;
  to: string;
  labelWidth?: number;
}

export interface Route {
  /** Where it heads after its start, and where it comes from before its end. */
  heading: [number, number];
  middle: Point;
  /** Its line, attached so far below the top of each box, or else in their middles. */
  path: (out?: number, into?: number) => string;
}

export interface Layout<B, L> extends Size {
  boxes: (B & Point)[];
  links: (L & Route)[];
}

interface Placement {
  corners: Map<string, Point>;
  bends: Map<Link, Point[]>;
}

export function grouped<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Each box's column. A link that closes a cycle is the only kind that does not lead rightwards. */
function columnsOf(boxes: Box[], links: Link[]): Map<string, number> {
  const leaving = grouped(links, (link) => link.from);
  const targetsOf = (id: string) => (leaving.get(id) ?? []).map((link) => link.to);
  const fed = new Set(links.map((link) => link.to));
  const ids = boxes.map(({ id }) => id);
  const sources = ids.filter((id) => !fed.has(id));

  // Depth first, on a stack of its own, since a flow may be thousands deep.
  const [seen, finished] = [new Set<string>(), [] as string[]];
  const stack = [{ id: "", rest: [...sources, ...ids].reverse() }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const next = top.rest.pop();
    if (next === undefined) {
      finished.push(top.id);
      stack.pop();
    } else if (!seen.has(next)) {
      seen.add(next);
      stack.push({ id: next, rest: targetsOf(next) });
    }
  }

  const [columns, least] = [new Map<string, number>(), new Map<string, number>()];
  for (const id of finished.slice(0, -1).reverse()) {
    const column = least.get(id) ?? 0;
    columns.set(id, column);
    for (const to of targetsOf(id)) least.set(to, Math.max(least.get(to) ?? 0, column + 1));
  }
  for (const id of sources.filter((source) => leaving.has(source)))
    columns.set(id, Math.min(...targetsOf(id).map((to) => columns.get(to) ?? 1)) - 1);
  return columns;
}

function withDagre(boxes: Box[], links: Link[]): Placement {
  const spacing = { nodesep: ROW_GAP, ranksep: COLUMN_GAP, edgesep: 14 };
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", marginx: MARGIN, marginy: MARGIN, ...spacing });
  // The prefix keeps a box called "constructor" apart from what every object has.
  for (const { id, width, height } of boxes) graph.setNode(`:${id}`, { width, height });
  const edges = links.map((link, index) => {
    const edge = { v: `:${link.from}`, w: `:${link.to}`, name: String(index) };
    const label = link.labelWidth && { width: link.labelWidth, height: 22, labelpos: "c" };
    graph.setEdge(edge, { ...(label || {}) });
    return [link, edge] as const;
  });
  layout(graph);
  const corner = ({ x, y, width, height }: Rectangle) => ({ x: x - width / 2, y: y - height / 2 });
  const bends = (link: Link, points: Point[]) =>
    points.length > 3 || link.labelWidth ? points.slice(1, -1) : [];
  return {
    corners: new Map(boxes.map(({ id }) => [id, corner(graph.node(`:${id}`))])),
    bends: new Map(edges.map(([link, edge]) => [link, bends(link, graph.edge(edge).points)])),
  };
}

/** In one pass: columns filled from the top, each box near what feeds it. */
function inColumns(boxes: Box[], links: Link[], columns: Map<string, number>): Placement {
  const corners = new Map<string, Point>();
  const arriving = grouped(links, (link) => link.to);
  const arrivals = ({ id }: Box) => arriving.get(id) ?? [];
  const highestFeed = (box: Box) =>
    Math.min(1e9, ...arrivals(box).map(({ from }) => corners.get(from)?.y ?? 0));
  const byColumn = [...grouped(boxes, ({ id }) => String(columns.get(id)))];
  let x = MARGIN;
  for (const [, column] of byColumn.sort(([one], [other]) => Number(one) - Number(other))) {
    x += Math.max(0, ...column.map((box) => arrivals(box)[0]?.labelWidth ?? 0));
    let y = MARGIN;
    for (const box of column.sort((one, other) => highestFeed(one) - highestFeed(other))) {
      corners.set(box.id, { x, y });
      y += box.height + ROW_GAP;
    }
    x += Math.max(...column.map(({ width }) => width)) + COLUMN_GAP;
  }
  return { corners, bends: new Map() };
}

function curve(points: Point[]): string {
  const pieces = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x},${y}`;
    const middle = (before.x + x) / 2;
    // So steep a curve would run along the boxes, and many are slow to paint.
    if (Math.abs(y - before.y) > STEEPEST) return `H${middle}V${y}H${x}`;
    return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
  });
  return pieces.join("");
}

type Detour = { left: number; right: number; floor: number };

/** The sides of two boxes' columns, and the first height below both that is free in between. */
function detour(from: Rectangle, to: Rectangle, downwards: Rectangle[]): Detour {
  let [left, right] = [to.x, from.x + from.width];
  let floor = Math.max(from.y + from.height, to.y + to.height) + ROW_GAP / 2;
  for (const { x, y, width, height } of downwards)
    if (x + width > to.x && x < from.x + from.width && y < floor + ROW_GAP / 4) {
      [left, right] = [Math.min(left, x), Math.max(right, x + width)];
      floor = Math.max(floor, y + height + ROW_GAP / 2);
    }
  return { left, right, floor };
}

/** Out to the right, back underneath, and in from the left. */
function loop(start: Point, end: Point, { left, right, floor }: Detour): string {
  const down = `C${right + LOOP},${start.y} ${right + LOOP},${floor} ${right},${floor}`;
  const up = `C${left - LOOP},${floor} ${left - LOOP},${end.y} ${left},${end.y}`;
  return `M${start.x},${start.y}H${right}${down}H${left}${up}H${end.x}`;
}

export function arrange<B extends Box, L extends Link>(boxes: B[], links: L[]): Layout<B, L> {
  const columns = columnsOf(boxes, links);
  const span = ({ from, to }: Link) => (columns.get(to) ?? 0) - (columns.get(from) ?? 0);
  const forward = links.filter((link) => span(link) > 0);
  const crossings = forward.reduce((sum, link) => sum + span(link), 0);
  let placement: Placement | undefined;
  try {
    if (boxes.length <= MOST_BOXES && crossings <= MOST_CROSSINGS)
      placement = withDagre(boxes, forward);
  } catch {
    // Dagre gives up on some graphs that have several links between two boxes.
  }
  const { corners, bends } = placement ?? inColumns(boxes, forward, columns);
  const placed = new Map(
    boxes.map((box) => [box.id, { ...box, ...(corners.get(box.id) as Point) }]),
  );
  const downwards = [...placed.values()].sort((one, other) => one.y - other.y);

  function route(link: L): L & Route {
    const [from, to] = [placed.get(link.from) as Rectangle, placed.get(link.to) as Rectangle];
    const via = bends.get(link) ?? [];
    const [first, last] = [from.y + from.height / 2, to.y + to.height / 2];
    const back = span(link) > 0 ? undefined : detour(from, to, downwards);
    return {
      ...link,
      heading: back ? [back.floor, back.floor] : [via[0]?.y ?? last, via.at(-1)?.y ?? first],
      middle: via[via.length >> 1] ?? { x: (from.x + from.width + to.x) / 2, y: last },
      path(out = from.height / 2, into = to.height / 2) {
        const start = { x: from.x + from.width, y: from.y + out };
        const end = { x: to.x, y: to.y + into };
        return (back ? loop(start, end, back) : curve([start, ...via, end])) + ARROW;
      },
    };
  }

  const size = { width: 0, height: 0 };
  for (const spot of [...placed.values(), ...[...bends.values()].flat()] as Partial<Rectangle>[]) {
    size.width = Math.max(size.width, (spot.x ?? 0) + (spot.width ?? 0) + MARGIN);
    size.height = Math.max(size.height, (spot.y ?? 0) + (spot.height ?? 0) + MARGIN);
  }
  return { ...size, boxes: [...placed.values()], links: links.map(route) };
}

export const pixels = ({ x, y, width, height }: Rectangle) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

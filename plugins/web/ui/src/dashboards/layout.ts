/** Boxes on the grid: none overlaps another, and none sticks out. */
import type { Box, Widget } from "./api";

export const MOST_COLUMNS = 48;
const MOST_HEIGHT = 24;
const MOST_ROWS = 2400;

const clamp = (value: number, low: number, high: number) => Math.min(high, Math.max(low, value));
const overlap = (a: Box, b: Box) =>
  a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;

export const boxOf = (widget: Widget) => widget.layout.lg;
export const inReadingOrder = (widgets: Widget[]) =>
  widgets.toSorted((a, b) => boxOf(a).y - boxOf(b).y || boxOf(a).x - boxOf(b).x);

export const moved = (box: Box, dx: number, dy: number, columns: number): Box => ({
  ...box,
  x: clamp(box.x + dx, 0, columns - box.w),
  y: clamp(box.y + dy, 0, MOST_ROWS),
});

export const resized = (box: Box, dx: number, dy: number, columns: number): Box => ({
  ...box,
  w: clamp(box.w + dx, 1, columns - box.x),
  h: clamp(box.h + dy, 1, MOST_HEIGHT),
});

/** Put one widget in a box. Those in its way go above it if there is room, and otherwise down. */
export function settled(widgets: Widget[], held?: { id: string; box: Box }): Widget[] {
  const boxes = new Map(held ? [[held.id, held.box]] : []);
  const blocking = (box: Box) => [...boxes.values()].find((other) => overlap(box, other));
  for (const widget of inReadingOrder(widgets).filter(({ id }) => id !== held?.id)) {
    let box = boxOf(widget);
    if (held && overlap(box, held.box)) {
      const above = { ...box, y: held.box.y - box.h };
      if (above.y >= 0 && !blocking(above)) box = above;
    }
    for (let other = blocking(box); other; other = blocking(box))
      box = { ...box, y: other.y + other.h };
    boxes.set(widget.id, box);
  }
  return widgets.map((widget) => ({ ...widget, layout: { lg: boxes.get(widget.id) as Box } }));
}

/** On a grid of other columns, each widget keeps its share of the width as nearly as it can. */
export function regridded(widgets: Widget[], before: number, columns: number): Widget[] {
  const edge = (at: number) => Math.round((at * columns) / before);
  const scaled = widgets.map((widget) => {
    const box = boxOf(widget);
    const x = Math.min(edge(box.x), columns - 1);
    return { ...widget, layout: { lg: { ...box, x, w: Math.max(1, edge(box.x + box.w) - x) } } };
  });
  return settled(scaled);
}

/** The first free place for a new widget, in reading order. */
export function freeBox(widgets: Widget[], w: number, h: number, columns: number): Box {
  for (let y = 0; ; y++) {
    for (let x = 0; x + w <= columns; x++) {
      const box = { x, y, w, h };
      if (!widgets.some((widget) => overlap(box, boxOf(widget)))) return box;
    }
  }
}

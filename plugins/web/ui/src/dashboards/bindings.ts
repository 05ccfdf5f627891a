/** A widget is bound by a name: `flow.message`, perhaps with a path into a record after it. */

import type { Value } from "../api/types";
import { bare } from "../app/format";
import { isRecord } from "../app/values";
import type { Widget } from "./api";

const BINDING = /^\w+\.\w+(\.[^,]+)?$/;
const SPELLED = ["NaN", "Infinity", "-Infinity"];

export const flowOf = (name: string) => name.split(".", 1).join();
export const messageOf = (name: string) => name.split(".", 2).join(".");
export const isBinding = (name = "") => BINDING.test(name);

export const isPinned = ({ config }: Widget) => config.source === "runs";
/** What a tile shows, or what a control sets. */
export const bindingOf = ({ config }: Widget) => config.message ?? config.target ?? "";
export const seriesOf = (widget: Widget) =>
  isPinned(widget) ? [] : (widget.config.series ?? []).filter(({ message }) => isBinding(message));

export function titleOf(widget: Widget): string {
  const { config, title, type } = widget;
  const drawn = isPinned(widget) ? config.runs?.metric : config.series?.[0]?.message;
  return title || bare(drawn ?? bindingOf(widget)) || type;
}

/** A key may have dots of its own. */
function follow(value: Value | undefined, path: string): Value | undefined {
  if (!path) return value;
  for (const [key, item] of isRecord(value) ? Object.entries(value) : []) {
    if (!`${path}.`.startsWith(`.${key}.`)) continue;
    const found = follow(item, path.slice(key.length + 1));
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The part of a message's value that a binding's path leads to. */
export const valueAt = (name: string, value: Value | undefined) =>
  follow(value, name.slice(messageOf(name).length));

/** A value as a chart or a gauge takes it, if it does. */
export function numberOf(value: Value | undefined): number | undefined {
  const plain = ["number", "bigint", "boolean"].includes(typeof value);
  return plain || SPELLED.includes(value as string) ? Number(value) : undefined;
}

/** A number, or the numbers in a record, each with its path. */
export function numbersIn(value: Value | undefined, path = ""): [string, number][] {
  if (isRecord(value))
    return Object.entries(value).flatMap(([key, item]) => numbersIn(item, `${path}.${key}`));
  const number = numberOf(value);
  return number === undefined ? [] : [[path, number]];
}

/** The lines of a value of the dtype `series`, if it is one. */
export function linesIn(value: Value | undefined) {
  if (!isRecord(value) || !Array.isArray(value.lines)) return undefined;
  if (!value.lines.every((line) => isRecord(line) && "points" in line)) return undefined;
  if (!value.lines.length && numbersIn(value).length) return undefined;
  return value.lines.filter(isRecord).map(({ label, points }) => {
    const pairs = Array.isArray(points) ? points.filter((point) => Array.isArray(point)) : [];
    const column = (index: number) => pairs.map((pair) => numberOf(pair[index]) ?? Number.NaN);
    return { label: typeof label === "string" ? label : "", xs: column(0), ys: column(1) };
  });
}

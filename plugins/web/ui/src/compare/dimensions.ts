/** A column of the runs table as an axis: numbers on a scale, anything else as categories. */

import type { Row, Value } from "../api/types";
import { exact } from "../app/format";
import { unique } from "../app/values";
import { type Axis, extent, numberAxis, type Range } from "../charts/scales";

const LOG_SPREAD = 50;
const FEW_VALUES = 6;
const LONGEST_TICK = 14;
const NOT_FINITE: Value[] = ["NaN", "Infinity", "-Infinity"];

export interface Dimension {
  column: string;
  /** NaN if the run has no place on this axis. */
  numberOf: (row: Row) => number;
  axis: (pixels: Range, spacing: number) => Axis;
}

export const distinctValues = (rows: Row[], column: string) =>
  new Set(rows.flatMap(({ values }) => (column in values ? exact(values[column]) : []))).size;

export function dimensionOf(column: string, rows: Row[]): Dimension {
  const values = rows
    .map((row) => row.values[column])
    .filter((value) => value !== undefined && value !== null);
  if (values.every((value) => typeof value === "number" || NOT_FINITE.includes(value))) {
    const numbers = unique(values.map(Number))
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    const domain = extent([numbers]);
    const log = domain[0] > 0 && domain[1] / domain[0] >= LOG_SPREAD;
    const chosen = !column.startsWith("metric.") && numbers.length <= FEW_VALUES;
    return {
      column,
      numberOf: (row) => Number(row.values[column] ?? Number.NaN),
      axis(pixels, spacing) {
        const axis = numberAxis(domain, pixels, {
          log,
          spacing,
          inset: 10,
          whole: numbers.every(Number.isInteger),
        });
        return chosen
          ? withTicks(
              axis,
              numbers.map((value) => [value, exact(value)]),
              spacing,
            )
          : axis;
      },
    };
  }
  const names = unique(values.map(exact)).sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  return {
    column,
    numberOf: (row) =>
      column in row.values ? names.indexOf(exact(row.values[column])) : Number.NaN,
    axis: (pixels, spacing) =>
      withTicks(
        numberAxis([-0.5, names.length - 0.5], pixels, { spacing }),
        [...names.entries()],
        spacing,
      ),
  };
}

function withTicks(axis: Axis, marks: [number, string][], spacing: number): Axis {
  const ticks: Axis["ticks"] = [];
  for (const [value, name] of marks) {
    const at = axis.place(value);
    const text = name.length > LONGEST_TICK ? `${name.slice(0, LONGEST_TICK - 1)}…` : name;
    if (Math.abs(at - (ticks.at(-1)?.at ?? -Infinity)) > spacing / 2.5) ticks.push({ at, text });
  }
  return { ...axis, ticks };
}

/** Where a run lies along a dimension, from 0 to 1. */
export function shareOf(dimension: Dimension): (row: Row) => number {
  const length = 1000;
  const axis = dimension.axis([0, length], length);
  return (row) => axis.place(dimension.numberOf(row)) / length;
}

/** Ranges as they are typed, the same as on the command line. The engine reads their numbers. */
import { stringify } from "lossless-json";
import type { FlowInput } from "../api/types";
import { exact } from "../app/format";
import { NUMERIC, readSetting } from "../overrides/reading";
import { isJson, type Reading, readField } from "../submit/fields";
import type { Dimension } from "./api";

export class Range {
  constructor(readonly text: string) {}
}

export function rangeText(dimension: Dimension): string {
  if ("choices" in dimension) {
    const plain = dimension.choices.every((v) => typeof v === "string" && /^\w[\w.-]*$/.test(v));
    return `choice(${dimension.choices.map((v) => (plain ? v : stringify(v))).join(", ")})`;
  }
  const { low, high, step, log, whole } = dimension;
  const numbers = step && !(whole && step === 1) ? [low, high, step] : [low, high];
  return `${log ? "log" : whole ? "int" : "uniform"}(${numbers.map(exact).join(", ")})`;
}

function readChoices(entry: FlowInput, text: string): Reading {
  const { name, dtype } = entry.spec;
  if (NUMERIC.includes(dtype) || dtype === "bool") return readSetting(entry, text);
  if (!isJson(dtype) && !/["{]/.test(text))
    return { name, values: text.split(",").map((choice) => choice.trim()) };
  const { values, error } = readField(
    { spec: { name, dtype: "json" }, initial: null },
    `[${text}]`,
  );
  return { name, values: (values[0] as unknown[]) ?? [], error };
}

/** One `Range`, several choices, or the one value that every trial gets. */
export function readRange(entry: FlowInput, text: string): Reading {
  const { name, dtype } = entry.spec;
  const [, kind, inner = ""] = text.trim().match(/^(\w+)\s*\((.*)\)$/s) ?? [];
  if (kind === "choice") return readChoices(entry, inner);
  if (kind && [...NUMERIC, "json"].includes(dtype)) return { name, values: [new Range(text)] };
  if (dtype === "str" && text.includes(",")) return readChoices(entry, text);
  return readSetting(entry, text);
}

export function spaceOf(readings: Reading[]) {
  const [space, params]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const { name, values } of readings) {
    if (values[0] instanceof Range) space[name] = values[0].text;
    else if (values.length > 1) space[name] = values;
    else if (values.length) params[name] = values[0];
  }
  return { space, params };
}

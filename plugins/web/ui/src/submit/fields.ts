/** From what was typed to the runs that it asks for. Numbers keep every digit. */
import { LosslessNumber, parse, stringify } from "lossless-json";
import type { Entry, FlowInput, Value } from "../api/types";
import { commaSeparated, exact } from "../app/format";

/** The field for the run's own seed. No input can have this name. */
export const SEED = "Seed";
const FLOAT = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
// 10.000 is ten thousand to some; and in 0,05 or 1,000 the comma does not make a list.
const THOUSANDS = /^[+-]?[1-9]\d{0,2}\.000$/;
const COMMA_IN_NUMBER = /(?<![\d.])(0|[1-9]\d*),0\d/;
const SPELLED: Record<string, string> = {
  nan: "NaN",
  inf: "Infinity",
  infinity: "Infinity",
  "-inf": "-Infinity",
  "-infinity": "-Infinity",
};

export const isNumeric = (dtype: string) => dtype === "float" || dtype === "int";
export const isReference = (dtype: string) => dtype === "artifact" || dtype === "image";
export const isJson = (dtype: string) => ["json", "record", "list", "series"].includes(dtype);

export interface Reading {
  name: string;
  /** One for each run. With none, the engine takes the input's initial value. */
  values: unknown[];
  error?: string;
}

export function textOf(dtype: string, value: Value | undefined): string {
  if (value === null || value === undefined) return "";
  return isJson(dtype) ? (stringify(value) ?? "") : exact(value);
}

/** Beyond what a float can hold. */
const isLost = (text: string) =>
  [0, Infinity].includes(Math.abs(Number(text))) && /^[^e]*[1-9]/i.test(text);

function readInt(text: string): bigint {
  if (/^[+-]?\d+$/.test(text)) return BigInt(text);
  if (
    FLOAT.test(text) &&
    !THOUSANDS.test(text) &&
    Number.isSafeInteger(Number(text)) &&
    !isLost(text)
  )
    return BigInt(Number(text));
  throw new Error(`“${text}” is not a whole number.`);
}

function readFloat(text: string): unknown {
  if (Object.hasOwn(SPELLED, text.toLowerCase())) return SPELLED[text.toLowerCase()];
  if (!FLOAT.test(text) || isLost(text)) throw new Error(`“${text}” is not a number.`);
  // With a point it reaches the node as a float, as it does from the command line.
  return new LosslessNumber(String(Number(text)).replace(/^-?\d+$/, "$&.0"));
}

function readJson(text: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`This is not JSON: ${(error as Error).message}.`);
  }
}

/** The parts of a list of numbers. Throws if a comma seems to be part of one. */
export function listed(text: string): string[] {
  if (COMMA_IN_NUMBER.test(text))
    throw new Error("There seems to be a comma inside a number. Write 0.05 or 1000.");
  return commaSeparated(text);
}

function readValues(dtype: string, text: string): unknown[] {
  if (dtype === "str") return [text];
  if (dtype === "bool") return [text === "true"];
  const trimmed = text.trim();
  if (isNumeric(dtype)) return listed(trimmed).map(dtype === "int" ? readInt : readFloat);
  if (!trimmed) return [];
  return [isReference(dtype) && !trimmed.startsWith("{") ? trimmed : readJson(trimmed)];
}

/** The one value that a text stands for. Throws if it stands for none. */
export function readValue(dtype: string, text: string): unknown {
  if (isNumeric(dtype)) return (dtype === "int" ? readInt : readFloat)(text.trim());
  const [value] = readValues(dtype, text);
  if (value === undefined) throw new Error("Type a value first.");
  return value;
}

/** What `read` gives, or what it throws as the field's error. */
export function reading(name: string, read: () => unknown[]): Reading {
  try {
    return { name, values: read() };
  } catch (error) {
    return { name, values: [], error: (error as Error).message };
  }
}

export function readField({ spec: { name, dtype }, initial }: FlowInput, text: string): Reading {
  if (initial !== null && text === textOf(dtype, initial)) return { name, values: [] };
  return reading(name, () => {
    const values = readValues(dtype, text);
    if (!values.length && initial === null && name !== SEED)
      throw new Error("This input needs a value.");
    if (name === SEED && values.some((seed) => BigInt.asIntN(64, seed as bigint) !== seed))
      throw new Error("A seed must fit in 64 bits.");
    return values;
  });
}

export const countRuns = (readings: Reading[]) =>
  readings.reduce((count, { values }) => count * (values.length || 1), 1);

/** Every combination of the values. */
export function entriesOf(readings: Reading[]): Entry[] {
  let entries: Entry[] = [{ params: {} }];
  for (const { name, values } of readings.filter(({ values }) => values.length)) {
    entries = entries.flatMap((entry) =>
      values.map((value) =>
        name === SEED
          ? { ...entry, seed: value }
          : { ...entry, params: { ...entry.params, [name]: value } },
      ),
    );
  }
  return entries;
}

/** The input that a refusal of the engine is about. */
export const inputNamedIn = (refusal: string) => refusal.match(/Input '([^']+)' of flow/)?.[1];

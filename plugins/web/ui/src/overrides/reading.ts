/** From what was typed for a setting to its values, read by the type that it has now. */
import { LosslessNumber } from "lossless-json";
import type { FlowInput, Value, Values } from "../api/types";
import { listed, type Reading, reading, readValue, textOf } from "../submit/fields";

export const NUMERIC = ["int", "float", "number"];

export function settingText(dtype: string, value: Value | undefined): string {
  if (value === null) return dtype === "str" ? "" : "null";
  return dtype === "secret" ? String((value as Values).$secret ?? "") : textOf(dtype, value);
}

/** Only an input's dtype tells the engine that "Infinity" is no text, so it goes out unquoted. */
const unquoted = (word: string) => Object.assign(new LosslessNumber("0"), { value: word });

function readNumber(dtype: string, text: string): unknown {
  // An int may be a rate that defaults to 0, so it takes fractions, and 1.0 stays a float.
  const whole =
    /^[+-]?(\d+|[1-9]\d{0,2}\.000)$/.test(text) ||
    (/\de/i.test(text) && Number.isSafeInteger(Number(text)));
  const value = readValue(dtype === "number" ? (whole ? "int" : "float") : dtype, text);
  return typeof value === "string" ? unquoted(value) : value;
}

function readOne(dtype: string, text: string): unknown {
  if (["null", "None"].includes(text)) return null;
  if (dtype === "secret") return { $secret: text };
  if (dtype === "bool" && !["true", "false"].includes(text))
    throw new Error("Write true or false.");
  return NUMERIC.includes(dtype) ? readNumber(dtype, text) : readValue(dtype, text);
}

/** Unlike an input, an override is sent even if it equals the present value. */
export function readSetting({ spec: { name, dtype } }: FlowInput, text: string): Reading {
  return reading(name, () => {
    if (dtype === "str") return [text];
    const items = [...NUMERIC, "bool"].includes(dtype) ? listed(text) : [text.trim()];
    if (!items[0]) throw new Error("Give a value, or remove the override.");
    return items.map((item) => readOne(dtype, item));
  });
}

/** From what was typed for a setting to its values, read by the type that it has now. */
import type { FlowInput, Value, Values } from "../api/types";
import { type Reading, readField, textOf } from "../submit/fields";

export function settingText(dtype: string, value: Value | undefined): string {
  if (value === null) return dtype === "str" ? "" : "null";
  return dtype === "secret" ? String((value as Values).$secret) : textOf(dtype, value);
}

function readOne(name: string, dtype: string, text: string): Reading {
  const as = (type: string) => readField({ spec: { name, dtype: type }, initial: null }, text);
  if (dtype === "str") return as(dtype);
  if (["null", "None"].includes(text)) return { name, values: [null] };
  if (!text) return { name, values: [], error: "Give a value, or remove the override." };
  if (dtype === "secret") return { name, values: [{ $secret: text }] };
  if (dtype === "bool" && !["true", "false"].includes(text))
    return { name, values: [], error: "Write true or false." };
  // An int may be a rate that defaults to 0, so a fraction is let through.
  if (dtype === "number") return as("int").error ? as("float") : as("int");
  return as(dtype);
}

/** Unlike an input, an override is sent even if it equals the present value. */
export function readSetting({ spec: { name, dtype } }: FlowInput, text: string): Reading {
  if (!["int", "float", "number", "bool"].includes(dtype))
    return readOne(name, dtype, dtype === "str" ? text : text.trim());
  const items = text.trim().replace(/,$/, "").split(",");
  const readings = items.map((item) => readOne(name, dtype, item.trim()));
  const values = readings.flatMap((reading) => reading.values);
  return readings.find((reading) => reading.error) ?? { name, values };
}

/** JSON that goes back as it came: 1.0 stays a float, and big integers, NaN and key order stay. */
import { parse, stringify } from "lossless-json";

// The parser takes only strict JSON, so these pass through it as numbers that nobody writes.
const STAND_INS = [
  ["NaN", "0E+0999"],
  ["Infinity", "1E+0999"],
  ["-Infinity", "-1E+0999"],
] as const;
const INWARD = new Map<string, string>(STAND_INS);
const OUTWARD = new Map<string, string>(STAND_INS.map(([word, number]) => [number, word]));
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?|[\w.+-]+/g;
// JavaScript sorts the keys that are whole numbers, unless something precedes the digits.
const MARK = "\u2060";

export function readJson<T = unknown>(text: string): T {
  const enter = (token: string) => INWARD.get(token) ?? token.replace(/^"(?=\d+"\s*:)/, `"${MARK}`);
  return parse(text.replace(TOKEN, enter)) as T;
}

export function writeJson(value: unknown): string {
  const leave = (token: string) => OUTWARD.get(token) ?? token.replace(/^"\u2060(?=\d+":)/, '"');
  return (stringify(value) ?? "").replace(TOKEN, leave);
}

/** Undefined for text that is not JSON. */
export function tryJson(text: string): unknown {
  try {
    return readJson(text);
  } catch {
    return undefined;
  }
}

export const same = (one: unknown, other: unknown) =>
  one === other || writeJson(one) === writeJson(other);

/** The fields of a widget's settings. Each keeps what is typed while that is not yet a value. */
import { parse } from "lossless-json";
import { useId, useState } from "preact/hooks";
import { keepingFloats } from "../api/client";
import type { Value } from "../api/types";
import { Field } from "../parts/forms";
import { textOf } from "../submit/fields";

interface EntryProps<T> {
  label: string;
  value: T | undefined;
  onValue: (value: T | undefined) => void;
  hint?: string;
  placeholder?: string;
}

export function TextEntry({ value = "", onValue, ...rest }: EntryProps<string>) {
  return <Field {...rest} value={value} onText={(text) => onValue(text || undefined)} />;
}

interface ParsedProps<T> extends Omit<EntryProps<T>, "value"> {
  initial: string;
  /** Throws to say what is wrong. */
  read: (text: string) => T;
  type?: "lines";
}

export function ParsedEntry<T>({ initial, read, onValue, ...rest }: ParsedProps<T>) {
  const [{ text, error }, setTyped] = useState({ text: initial, error: "" });
  const [before] = useState(initial);
  const give = (text: string) => onValue(text.trim() ? read(text) : undefined);
  function type(text: string) {
    try {
      give(text);
      setTyped({ text, error: "" });
    } catch (problem) {
      setTyped({ text, error: (problem as Error).message });
      give(before); // not the 2 that was typed on the way to 2,500
    }
  }
  return <Field {...rest} value={text} error={error} onText={type} />;
}

function readNumber(text: string): number {
  if (!Number.isFinite(Number(text))) throw new Error("Not a number.");
  return Number(text);
}

export function NumberEntry({ value, ...rest }: EntryProps<number>) {
  return <ParsedEntry {...rest} initial={String(value ?? "")} read={readNumber} />;
}

/** What a control sends: the text itself to a `str` message, and otherwise JSON if it is that. */
export function readValue(dtype: string | undefined, text: string): Value {
  if (dtype === "str") return text;
  try {
    return parse(text, null, keepingFloats) as Value;
  } catch {
    return text;
  }
}

export function valueText(dtype: string | undefined, value: Value | undefined): string {
  const plain = typeof value === "string" && readValue(dtype, value) === value;
  return plain ? value : textOf("json", value);
}

interface SuggestingProps {
  label: string;
  value: string;
  offers: string[];
  onText: (text: string) => void;
  placeholder?: string;
}

/** Text with suggestions, since a dashboard may name what does not exist yet. */
export function Suggesting({ label, value, offers, onText, placeholder }: SuggestingProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        type="text"
        list={`${id}-offers`}
        autocomplete="off"
        spellcheck={false}
        {...{ value, placeholder }}
        onInput={(event) => onText(event.currentTarget.value.trim())}
      />
      <datalist id={`${id}-offers`}>
        {offers.map((offer) => (
          <option key={offer} value={offer} />
        ))}
      </datalist>
    </div>
  );
}

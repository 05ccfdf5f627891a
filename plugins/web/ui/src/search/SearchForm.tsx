import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange } from "../api/hooks";
import type { FlowInput } from "../api/types";
import { href, navigate } from "../app/address";
import { exact } from "../app/format";
import { Overrides, useOverrides } from "../overrides/Overrides";
import { readSetting } from "../overrides/reading";
import { Field, Form, Select } from "../parts/forms";
import { Notice } from "../parts/states";
import { type Reading, readField, textOf } from "../submit/fields";
import { type Search, type SearchOptions, searches } from "./api";
import { rangeText, readRange, spaceOf } from "./ranges";

const COUNTS = [
  { name: "trials", label: "Trials", unset: "20" },
  { name: "parallel", label: "At once", unset: "as many as the engine runs" },
  { name: "seed", label: "Seed of the search", unset: "none" },
] as const;

interface Props {
  flow: string;
  draft: boolean;
  declared: FlowInput[];
  options: SearchOptions;
  like?: Search;
  onStarted: () => void;
}

function readCount(name: string, text: string): Reading {
  if (!text.trim()) return { name, values: [] };
  const reading = readField({ spec: { name, dtype: "int" }, initial: null }, text);
  return reading.values.length > 1 ? { name, values: [], error: "Give one number." } : reading;
}

export function SearchForm({ flow, draft, declared, options, like, onStarted }: Props) {
  const ranges = Object.entries(like?.space ?? {}).map(([name, d]) => [name, rangeText(d)]);
  const [typed, setTyped] = useState<Record<string, string>>(Object.fromEntries(ranges));
  const [counts, setCounts] = useState({
    trials: exact(like?.trials),
    parallel: exact(like?.parallel),
    seed: "", // the same seed would only repeat it
  });
  const [goal, setGoal] = useState(like?.maximize ? "maximize" : "minimize");
  const [objective, setObjective] = useState(like?.objective ?? firstNumber(options.objectives));
  const [prune, setPrune] = useState(like?.prune ?? "");
  const [sent, setSent] = useState(false);
  const { attempt, busy, error } = useChange();
  // A text that the earlier search kept fixed stays one value, commas and all.
  const read = (entry: FlowInput, text: string) =>
    (text === like?.params[entry.spec.name] ? readSetting : readRange)(entry, text);
  const overrides = useOverrides(flow, draft, {
    like: like?.params,
    texts: typed,
    read,
  });

  const fields = declared.map((input) => {
    const { name, dtype } = input.spec;
    const text = typed[name] ?? textOf(dtype, like?.params[name] ?? input.initial);
    const untouched = !text.trim() ? dtype !== "str" : text === textOf(dtype, input.initial);
    return { input, text, reading: untouched ? readField(input, text) : read(input, text) };
  });
  const numbers = COUNTS.map(({ name }) => readCount(name, counts[name]));
  const readings = [...fields.map(({ reading }) => reading), ...overrides.readings];
  const { space, params } = spaceOf(readings);
  const searched = Object.keys(space);

  async function start() {
    const search = await searches.start(flow, {
      ...Object.fromEntries(numbers.map(({ name, values }) => [name, values[0]])),
      ...{ space, params, [goal]: objective, prune, draft, no_cache: like?.no_cache },
      prune_after: prune === like?.prune ? like.prune_after : null,
    });
    onStarted();
    navigate(href("/compare", { group: search.id }));
  }

  function submit() {
    setSent(true);
    if (![...readings, ...numbers].some((reading) => reading.error)) attempt(start);
  }

  return (
    <Form class="stack" onSubmit={submit}>
      <div class="toolbar search-goal">
        <Select label="Goal" value={goal} options={["minimize", "maximize"]} onChoose={setGoal} />
        <Path label="Result" value={objective} among={options.objectives} onPath={setObjective} />
        {Object.keys(options.streams).length > 0 && (
          <Path label="Prune by" value={prune} among={options.streams} onPath={setPrune} optional />
        )}
      </div>
      <p class="muted search-help">
        Give a range as <code>log(1e-4, 0.1)</code>, <code>uniform(0, 1)</code>,{" "}
        <code>int(8, 64)</code> or <code>choice(a, b)</code>. A single value is kept in every trial.
      </p>
      <div class="fields">
        {fields.map(({ input: { spec }, text, reading }) => (
          <Field
            key={spec.name}
            label={spec.name}
            tag={spec.dtype}
            value={text}
            error={sent ? reading.error : undefined}
            onText={(text) => setTyped({ ...typed, [spec.name]: text })}
          />
        ))}
      </div>
      <Overrides {...overrides} />
      <div class="fields search-counts">
        {COUNTS.map(({ name, label, unset }, index) => (
          <Field
            key={name}
            label={label}
            value={counts[name]}
            placeholder={unset}
            error={numbers[index]?.error}
            onText={(text) => setCounts({ ...counts, [name]: text })}
          />
        ))}
      </div>
      <Notice>{error}</Notice>
      <footer class="toolbar">
        <output class="muted end">
          {searched.length ? `Searches ${searched.join(", ")}` : "Give a parameter a range"}
        </output>
        <button
          type="submit"
          class="primary"
          disabled={busy || !searched.length || !overrides.ready}
        >
          <Play /> Start search
        </button>
      </footer>
    </Form>
  );
}

const hasKeys = (dtype?: string) => dtype === "record" || dtype === "json";
function firstNumber(dtypes: Record<string, string>): string {
  const names = Object.keys(dtypes);
  return names.find((name) => !hasKeys(dtypes[name])) ?? names[0] ?? "";
}

interface PathProps {
  label: string;
  value: string;
  /** Dtypes by name. */
  among: Record<string, string>;
  optional?: boolean;
  onPath: (path: string) => void;
}

/** A port and, if that holds a record, a key in it. */
function Path({ label, value, among, optional, onPath }: PathProps) {
  const [port = "", ...keys] = value.split(".");
  const none: [string, string][] = optional ? [["", "nothing"]] : [];
  return (
    <>
      <Select
        label={label}
        value={port}
        options={[...none, ...Object.keys(among)]}
        onChoose={onPath}
      />
      {hasKeys(among[port]) && (
        <input
          type="text"
          aria-label={`${label}: key in ${port}`}
          placeholder="key"
          value={keys.join(".")}
          onInput={({ currentTarget: { value: key } }) => onPath(key ? `${port}.${key}` : port)}
        />
      )}
    </>
  );
}

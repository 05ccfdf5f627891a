import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, get } from "../api/client";
import { useChange, useQuery } from "../api/hooks";
import type { FlowInput, Run } from "../api/types";
import { href, navigate } from "../app/address";
import { counted } from "../app/format";
import { Overrides, useOverrides } from "../overrides/Overrides";
import { Field, Form, Toggle } from "../parts/forms";
import { Loaded, Notice } from "../parts/states";
import { useNaming } from "../query/Naming";
import {
  countRuns,
  entriesOf,
  inputNamedIn,
  isJson,
  isNumeric,
  isReference,
  readField,
  SEED,
  textOf,
} from "./fields";

interface RunFormProps {
  flow: string;
  draft: boolean;
  /** The id of a run whose parameters the form starts from. */
  like?: string;
  onStarted: (run: Run) => void;
}

export function RunForm({ like, ...props }: RunFormProps) {
  const { flow, draft } = props;
  const query = useQuery([flow, draft, like], () =>
    Promise.all([
      api.inputs(flow, draft),
      like ? api.runToRepeat(like) : undefined,
      get<{ sweep: number }>("/limits"),
    ]),
  );
  return (
    <Loaded query={query}>
      {([inputs, model, limits]) => (
        <Inputs {...props} declared={inputs} model={model} most={limits.sweep} />
      )}
    </Loaded>
  );
}

interface InputsProps extends RunFormProps {
  declared: FlowInput[];
  model?: Run;
  /** How many runs the engine takes in a sweep. */
  most: number;
}

function Inputs({ flow, draft, declared, model, most, onStarted }: InputsProps) {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [noCache, setNoCache] = useState(false);
  const naming = useNaming();
  const [sent, setSent] = useState<typeof typed>();
  const { attempt, busy, error } = useChange();

  const hasSeed = declared.some(({ spec }) => spec.name === "seed");
  const inputs = hasSeed
    ? declared
    : [...declared, { spec: { name: SEED, dtype: "int" }, initial: null }];
  const start = model && { ...model.params, [SEED]: model.seed };
  const textFor = ({ spec: { name, dtype }, initial }: FlowInput) =>
    typed[name] ?? textOf(dtype, (start as Run["params"] | undefined)?.[name] ?? initial);
  const overrides = useOverrides(flow, draft, { like: model?.params });
  const readings = inputs
    .map((input) => readField(input, textFor(input)))
    .concat(overrides.readings);
  const count = countRuns(readings);
  const factors = readings
    .filter(({ values }) => values.length > 1)
    .map(({ name, values }) => `${values.length} ${name}`);
  const refused = readings.find(({ name }) => name === inputNamedIn(error))?.name;

  function errorFor(index: number): string | undefined {
    const { name, error: mistake } = readings[index] ?? { name: "" };
    if (name === refused && sent?.[name] === typed[name]) return mistake ?? error;
    return sent || name in typed ? mistake : undefined;
  }

  async function submit() {
    setSent(typed);
    if (!readings.some((reading) => reading.error)) await attempt(send);
    requestAnimationFrame(() =>
      document.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(),
    );
  }

  async function send() {
    const [entries, options] = [entriesOf(readings), { draft, no_cache: noCache, ...naming.given }];
    const [entry, another] = entries;
    if (entry && !another) onStarted(await api.submit(flow, entry, options));
    else
      navigate(href("/compare", { group: (await api.sweep(flow, entries, options))[0]?.group_id }));
  }

  return (
    <Form class="stack" onSubmit={submit}>
      <div class="fields">
        {inputs.map((input, index) => (
          <InputField
            key={input.spec.name}
            input={input}
            text={textFor(input)}
            error={errorFor(index)}
            onText={(text) => setTyped({ ...typed, [input.spec.name]: text })}
          />
        ))}
        {naming.fields}
      </div>
      <Overrides {...overrides} />
      <Notice>{!refused && error}</Notice>
      <Notice>
        {count > most && `A sweep has at most ${counted(most, "run")}. Shorten a list.`}
      </Notice>
      <footer class="toolbar">
        <Toggle label="No cache" on={noCache} onToggle={setNoCache} />
        <output class="muted end">
          {count > 1
            ? `${factors.join(" × ")} = ${counted(count, "run")}`
            : "Commas in a number field make a sweep"}
        </output>
        <button
          type="submit"
          class="primary"
          disabled={busy || count > most || (model && !overrides.ready)}
        >
          <Play /> {count > 1 ? `Run sweep of ${count.toLocaleString("en")}` : "Run"}
        </button>
      </footer>
    </Form>
  );
}

interface InputFieldProps {
  input: FlowInput;
  text: string;
  error?: string;
  onText: (text: string) => void;
}

function InputField({ input: { spec, initial }, text, error, onText }: InputFieldProps) {
  const { name, dtype } = spec;
  if (dtype === "bool")
    return <Toggle label={name} on={text === "true"} onToggle={(on) => onText(String(on))} />;
  const fallback = isNumeric(dtype) ? textOf(dtype, initial) : "";
  return (
    <Field
      label={name}
      tag={dtype}
      value={text}
      onText={onText}
      error={error}
      type={
        isJson(dtype) || (dtype === "str" && textOf(dtype, initial).concat(text).includes("\n"))
          ? "lines"
          : "text"
      }
      placeholder={name === SEED ? "none" : fallback}
      hint={isReference(dtype) ? "`@run:ID.OUTPUT` or `sha256:…`" : undefined}
    />
  );
}

/** The widgets that publish to a live message. Each shows what the engine has, not what was sent. */
import { ChevronDown } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useRights } from "../api/hooks";
import type { Value } from "../api/types";
import { exact, rounded } from "../app/format";
import { flows } from "../flows/api";
import { Form } from "../parts/forms";
import { Message } from "../parts/states";
import { isJson, readField, textOf } from "../submit/fields";
import type { Widget } from "./api";
import { bindingOf, numberOf, titleOf } from "./bindings";
import { scaleOf } from "./readouts";
import { useReading, useSources } from "./sources";

/** How long a control shows what it sent, unless the engine's own value comes first. */
const ECHO_MS = 2000;

type Props = { widget: Widget };

function useControl(widget: Widget) {
  const target = bindingOf(widget);
  const { chosen, messages } = useSources();
  const { mayChange } = useRights();
  const message = messages.find(({ name }) => name === target);
  const dtype = message?.dtype ?? "json";
  const reading = useReading(
    target,
    widget.type === "input" && isJson(dtype) ? "editable" : "live",
  );
  const [sent, setSent] = useState<{ value: unknown; answered?: boolean }>();
  const [error, setError] = useState("");
  const line = useRef(Promise.resolve());
  const newest = useRef<unknown>(undefined);

  const echoed = sent?.answered && exact(sent.value as Value) === exact(reading.value);
  useLayoutEffect(() => {
    if (!sent?.answered) return;
    const timer = setTimeout(() => setSent(undefined), echoed ? 0 : ECHO_MS);
    return () => clearTimeout(timer);
  }, [sent, echoed]);

  /** One request at a time, or a slider could end on a value that it only passed. */
  function publish(value: unknown, { everyOne = false } = {}) {
    const mine = { value };
    newest.current = mine;
    setSent(mine);
    line.current = line.current.then(async () => {
      if (newest.current !== mine && !everyOne) return;
      const refusal = await flows.post(target, value).then(
        () => "",
        (problem: Error) => problem.message,
      );
      setError(refusal);
      if (newest.current === mine) setSent(refusal ? undefined : { value, answered: true });
    });
  }

  let hint = "";
  if (!chosen && !message) hint = reading.lack;
  else if (!chosen && !message?.live) hint = "Only a flow that is live takes messages.";
  return {
    name: titleOf(widget),
    value: (sent ? sent.value : reading.value) as Value | undefined,
    dtype,
    disabled: chosen || !mayChange || !message?.live,
    remark: { hint, error },
    publish,
    setError,
  };
}

function Frame(props: { hint: string; error: string; children: ComponentChildren }) {
  return (
    <div class="control">
      {props.children}
      {props.hint && <small class="muted">{props.hint}</small>}
      {props.error && (
        <small class="invalid" role="alert">
          <Message text={props.error} />
        </small>
      )}
    </div>
  );
}

export function Button({ widget }: Props) {
  const { name, disabled, remark, publish } = useControl(widget);
  const { label, value = true } = widget.config;
  const press = () => publish(value, { everyOne: true });
  return (
    <Frame {...remark}>
      <button type="button" class="primary" disabled={disabled} onClick={press}>
        <span class="clip">{label || name}</span>
      </button>
    </Frame>
  );
}

export function Switch({ widget }: Props) {
  const { name, value, disabled, remark, publish } = useControl(widget);
  const on = value === true;
  const fits = value === undefined || typeof value === "boolean";
  return (
    <Frame {...remark} hint={fits ? remark.hint : "A switch needs a message that is a bool."}>
      <div class="row">
        <button
          type="button"
          role="switch"
          aria-label={name}
          aria-checked={on}
          disabled={disabled}
          onClick={() => publish(!on)}
        />
        {value !== undefined && (
          <b aria-hidden="true">{fits ? (on ? "On" : "Off") : exact(value)}</b>
        )}
      </div>
    </Frame>
  );
}

export function Slider({ widget }: Props) {
  const { name, value, dtype, disabled, remark, publish } = useControl(widget);
  const [held, setHeld] = useState<number>();
  const { min, max } = scaleOf(widget.config);
  const hundredth = 10 ** Math.floor(Math.log10((max - min) / 100));
  const { step = dtype === "int" ? 1 : hundredth, unit } = widget.config;
  const shown = held ?? numberOf(value);
  return (
    <Frame {...remark}>
      <div class="row">
        <input
          type="range"
          aria-label={name}
          {...{ min, max, step, disabled }}
          value={shown ?? min}
          onInput={(event) => setHeld(event.currentTarget.valueAsNumber)}
          onChange={(event) => {
            publish(event.currentTarget.valueAsNumber);
            setHeld(undefined);
          }}
          // A drag that ends where it began changes nothing.
          onPointerUp={() => setTimeout(() => setHeld(undefined))}
        />
        <b class="number">{shown === undefined ? "–" : `${rounded(shown, 6)} ${unit ?? ""}`}</b>
      </div>
    </Frame>
  );
}

export function Input({ widget }: Props) {
  const { name, value, dtype, disabled, remark, publish, setError } = useControl(widget);
  const [typed, setTyped] = useState<string>();
  const text = typed ?? textOf(dtype, value);

  function submit() {
    // True and false are typed as in JSON, so that a slip is not taken for false.
    const spec = { name, dtype: dtype === "bool" ? "json" : dtype };
    const { values, error } = readField({ spec, initial: null }, text);
    if (error || values.length > 1) return setError(error ?? "Give one number, with a point.");
    publish(values[0]);
    setTyped(undefined);
  }
  return (
    <Frame {...remark}>
      <Form class="row" onSubmit={submit}>
        <input
          type="text"
          aria-label={name}
          aria-invalid={Boolean(remark.error)}
          autocomplete="off"
          disabled={disabled}
          value={text}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <button type="submit" disabled={disabled}>
          Send
        </button>
      </Form>
    </Frame>
  );
}

export function Dropdown({ widget }: Props) {
  const { name, value, disabled, remark, publish } = useControl(widget);
  const options = widget.config.options ?? [];
  // A value from the socket has lost the point of its 1.0.
  const loosely = (some: Value | undefined) =>
    textOf("json", some).replace(/(".*?")|\.0(?!\d)/g, "$1");
  const same = (other: Value) => loosely(other) === loosely(value);
  const current = options.findIndex((option) => same(option.value));
  return (
    <Frame {...remark}>
      <span class="select">
        <select
          aria-label={name}
          disabled={disabled}
          value={current}
          onChange={(event) => publish(options[Number(event.currentTarget.value)]?.value)}
        >
          {current < 0 && (
            <option value={-1} disabled>
              {value === undefined ? "–" : exact(value)}
            </option>
          )}
          {options.map((option, index) => (
            <option key={index} value={index}>
              {option.label || exact(option.value)}
            </option>
          ))}
        </select>
        <ChevronDown />
      </span>
    </Frame>
  );
}

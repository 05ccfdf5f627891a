import { ChevronDown } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { useModal } from "./modal";
import { Message } from "./states";

export function Form(props: { class: string; onSubmit: () => void; children: ComponentChildren }) {
  function submit(event: Event) {
    event.preventDefault();
    props.onSubmit();
  }
  return <form {...props} onSubmit={submit} />;
}

interface FieldProps {
  label: string;
  value: string;
  onText: (text: string) => void;
  tag?: string;
  hint?: string;
  error?: string;
  type?: "text" | "password" | "lines";
  placeholder?: string;
  required?: boolean;
}

export function Field({ label, onText, tag, hint, error, type = "text", ...rest }: FieldProps) {
  const id = useId();
  const control = {
    ...rest,
    id,
    autocomplete: "off",
    spellcheck: false,
    "aria-invalid": Boolean(error),
    "aria-describedby": `${id}-note`,
    onInput: (event: Event) => onText((event.target as HTMLInputElement).value),
  };
  return (
    <div class="field">
      <div class="row">
        <label for={id}>{label}</label>
        {tag && <span class="tag">{tag}</span>}
      </div>
      {type === "lines" && <textarea rows={3} {...control} />}
      {type === "text" && <input type="text" {...control} />}
      {type === "password" && <input type="password" {...control} />}
      <small id={`${id}-note`} class={error ? "invalid" : "muted"} aria-live="polite">
        <Message text={error || hint || ""} />
      </small>
    </div>
  );
}

interface SelectProps {
  label: string;
  value: string;
  /** Each is a value, or a value and its text. */
  options: readonly (string | [string, string])[];
  onChoose: (value: string) => void;
}

export function Select({ label, value, options, onChoose }: SelectProps) {
  const id = useId();
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  // An address may name what is not on offer, and the control must not claim otherwise.
  if (!pairs.some(([offered]) => offered === value)) pairs.push([value, value]);
  return (
    <span class="select">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {pairs.map(([offered, text]) => (
          <option key={offered} value={offered}>
            {text}
          </option>
        ))}
      </select>
      <ChevronDown />
    </span>
  );
}

export function Toggle(props: { label: string; on: boolean; onToggle: (on: boolean) => void }) {
  return (
    <label class="toggle">
      <input
        type="checkbox"
        checked={props.on}
        onChange={(event) => props.onToggle(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

interface ConfirmProps {
  question: string;
  verb: string;
  children: ComponentChildren;
  onConfirm: () => void;
  onClose: () => void;
}

export function Confirm({ question, verb, children, onConfirm, onClose }: ConfirmProps) {
  const { dialog } = useModal();
  return (
    <dialog ref={dialog} aria-label={question} onClose={onClose}>
      <form method="dialog" class="stack">
        <h2>{question}</h2>
        <p class="muted">{children}</p>
        <div class="row end">
          <button type="submit">Keep</button>
          <button type="submit" class="primary danger" onClick={onConfirm}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

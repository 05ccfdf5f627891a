/** A node's settings: a field for each that its kind's schema names, and pairs for the rest. */

import { KeyRound, Plus, X } from "lucide-preact";
import { useQuery, useRights } from "../api/hooks";
import { Field, Select } from "../parts/forms";
import { administration } from "../settings/api";
import { type Mistakes, type Setting, secretIn } from "./forms";
import { tryJson, writeJson } from "./json";
import type { Issue, JsonSchema } from "./types";

interface SettingsProps {
  schema: JsonSchema | null;
  settings: Setting[];
  mistakes: Mistakes;
  issues: Issue[];
  onChange: (settings: Setting[]) => void;
}

export function Settings({ schema, settings, mistakes, issues, onChange }: SettingsProps) {
  const { mayChange } = useRights();
  const secrets =
    useQuery("secrets", async () => (mayChange ? administration.secrets() : [])).data ?? [];
  const known = new Map(Object.entries(schema?.properties ?? {}));
  const indexOf = (name: string) => settings.findIndex((setting) => setting.name === name);

  function valueProps(name: string, index: number) {
    return {
      name,
      secrets,
      text: settings[index]?.text ?? "",
      error: mistakes.get(`params.${index}`) ?? issues.find(({ port }) => port === name)?.message,
      onText(text: string) {
        if (index < 0) onChange(text ? [...settings, { name, text }] : settings);
        else if (!text && known.has(name)) onChange(settings.toSpliced(index, 1));
        else onChange(settings.with(index, { name, text }));
      },
    };
  }

  const pair = ({ name, text }: Setting, index: number) => (
    <fieldset key={index} class="main" aria-label={`setting ${index + 1}`}>
      <Field
        label="Name"
        value={name}
        error={mistakes.get(`params.${index}.name`)}
        onText={(typed) => onChange(settings.with(index, { name: typed, text }))}
      />
      <Value label="Value (JSON)" schema={{}} {...valueProps(name, index)} />
      <button
        type="button"
        class="icon"
        title={`Remove setting ${index + 1}`}
        onClick={() => onChange(settings.toSpliced(index, 1))}
      >
        <X />
      </button>
    </fieldset>
  );

  return (
    <section class="entries" aria-label="Settings">
      <h3>Settings</h3>
      {[...known].map(([name, field]) => (
        <div key={name} class="main">
          <Value
            label={name}
            schema={field}
            required={schema?.required?.includes(name)}
            {...valueProps(name, indexOf(name))}
          />
        </div>
      ))}
      {settings.map((setting, index) => {
        const hasField = known.has(setting.name) && indexOf(setting.name) === index;
        return !hasField && pair(setting, index);
      })}
      {schema?.additionalProperties !== false && (
        <div class="row">
          <button type="button" onClick={() => onChange([...settings, { name: "", text: "" }])}>
            <Plus /> Add setting
          </button>
        </div>
      )}
    </section>
  );
}

interface ValueProps {
  label: string;
  name: string;
  schema: JsonSchema;
  required?: boolean;
  secrets: string[];
  /** The value as JSON, or "" if it is not set. */
  text: string;
  error?: string;
  onText: (text: string) => void;
}

function Value(props: ValueProps) {
  const { name, schema, secrets, text, onText } = props;
  const secret = secretIn(text);
  const choose = ($secret: string) => onText(writeJson({ $secret }));
  const hint = secrets.length ? "" : "There are none yet. Add one under Settings.";
  return (
    <>
      {secret === undefined ? (
        <Plain {...props} />
      ) : (
        <Choice
          {...props}
          hint={hint}
          value={secret}
          options={[["", "Choose a secret"], ...secrets.map((s): [string, string] => [s, s])]}
          onChoose={choose}
        />
      )}
      {(secret !== undefined || takesText(schema)) && (
        <button
          type="button"
          class="icon"
          title={`Use a secret for ${name || "this setting"}`}
          aria-pressed={secret !== undefined}
          onClick={() => (secret === undefined ? choose("") : onText(""))}
        >
          <KeyRound />
        </button>
      )}
    </>
  );
}

const typeOf = (schema: JsonSchema) => [schema.type].flat().find((type) => type !== "null");
const choicesOf = (schema: JsonSchema) =>
  schema.enum?.filter((choice) => choice !== null) ??
  (typeOf(schema) === "boolean" && [true, false]);
const takesText = (schema: JsonSchema) => !schema.enum && (typeOf(schema) ?? "string") === "string";
const wording = (value: unknown) => (typeof value === "string" ? value : writeJson(value));

function Plain(props: ValueProps) {
  const { label, schema, required, text, error, onText } = props;
  const [type, choices, value] = [typeOf(schema), choicesOf(schema), tryJson(text)];
  const fallback = wording(schema.default ?? "");
  if (choices) {
    const unset = fallback ? `${fallback} (default)` : "not set";
    const options = choices.map((choice): [string, string] => [writeJson(choice), wording(choice)]);
    return (
      <Choice
        {...props}
        hint={schema.description}
        value={text}
        options={[["", unset], ...options]}
        onChoose={onText}
      />
    );
  }
  // A one-line field would drop the line breaks of a text, so that stays JSON.
  const isText =
    type === "string" && (!text || (typeof value === "string" && !/[\r\n]/.test(value)));
  const takes = isText ? "text" : type === "number" || type === "integer" ? type : "JSON";
  return (
    <Field
      label={label}
      tag={label === props.name ? `${takes}${required ? ", required" : ""}` : undefined}
      hint={schema.description}
      placeholder={isText || !fallback ? fallback : writeJson(schema.default)}
      error={error && takes !== "JSON" && !isText && value === undefined ? "Give a number." : error}
      value={isText ? String(value ?? "") : text}
      onText={(typed) => onText(isText && typed ? writeJson(typed) : typed)}
    />
  );
}

type ChoiceProps = Parameters<typeof Select>[0] & { hint?: string; error?: string };

function Choice({ label, value, options, onChoose, hint, error }: ChoiceProps) {
  return (
    <div class="field">
      <Select label={label} value={value} options={options} onChoose={onChoose} />
      <small class={error ? "invalid" : "muted"}>{error ?? hint}</small>
    </div>
  );
}

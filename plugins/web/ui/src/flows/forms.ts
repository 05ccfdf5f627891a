/** A part of a flow as it is typed, and back. Reading a form also finds its mistakes. */
import { isLosslessNumber, LosslessNumber } from "lossless-json";
import { tryJson, writeJson } from "./json";
import type { FlowNode, Outline, Port } from "./types";

export type PortForm = Omit<Port, "interval"> & { interval: string; initial?: string };
/** A setting, whose value is JSON. */
export type Setting = { name: string; text: string };

export interface NodeForm extends Omit<FlowNode, "params" | "requires" | "provides" | "timeout"> {
  params: Setting[];
  requires: PortForm[];
  provides: PortForm[];
  timeout: string;
  gpus: string;
}

export interface OutlineForm extends Omit<Outline, "inputs" | "outputs"> {
  inputs: PortForm[];
  outputs: string;
}

/** What is wrong, by the field's path, such as `requires.0.name`. */
export type Mistakes = Map<string, string>;

export const NEW_PORT: PortForm = {
  name: "",
  port: "",
  dtype: "float",
  item: null,
  stream: false,
  interval: "",
  trigger: true,
};
const NAME = /^[a-z0-9_]{1,128}$/;
const NAME_RULE = "Use lower-case letters, digits and underscores.";
const NOT_JSON = 'This is not JSON. Text goes in quotes: "like this".';

export const nameMistake = (name: string) => (NAME.test(name) ? undefined : NAME_RULE);
const isMessage = (name: string) => name.split(".").every((part, at) => at < 2 && NAME.test(part));
const amountText = (amount?: LosslessNumber | null) => String(amount ?? "").replace(/\.0$/, "");

function readAmount(text: string, path: string, mistakes: Mistakes): LosslessNumber | null {
  if (!text.trim()) return null;
  const amount = Number(text);
  if (Number.isFinite(amount) && amount >= 0) return new LosslessNumber(String(amount));
  mistakes.set(path, "Give a number, 0 or more.");
  return null;
}

function readValue(text: string, path: string, mistakes: Mistakes): unknown {
  const value = tryJson(text);
  if (value === undefined) mistakes.set(path, text ? NOT_JSON : "Give a value.");
  return value ?? null;
}

const portForm = (port: Port): PortForm => ({
  ...port,
  interval: Number(port.interval) ? amountText(port.interval) : "",
});

function readPort({ initial: _, ...form }: PortForm, path: string, mistakes: Mistakes): Port {
  if (!isMessage(form.name)) mistakes.set(`${path}.name`, NAME_RULE);
  const interval = readAmount(form.interval, `${path}.interval`, mistakes);
  return { ...form, interval: interval ?? new LosslessNumber("0") };
}

export const nodeForm = (node: FlowNode): NodeForm => ({
  ...node,
  params: Object.entries(node.params).map(([name, value]) => ({ name, text: writeJson(value) })),
  requires: node.requires.map(portForm),
  provides: node.provides.map(portForm),
  timeout: amountText(node.timeout),
  gpus: amountText(node.resources?.gpus),
});

function readSettings(settings: Setting[], mistakes: Mistakes) {
  const params = new Map<string, unknown>();
  for (const [index, { name, text }] of settings.entries()) {
    const path = `params.${index}`;
    if (!name && !text) continue;
    if (!name) mistakes.set(`${path}.name`, "Give the setting a name.");
    else if (params.has(name)) mistakes.set(`${path}.name`, "Another setting has this name.");
    if (secretIn(text) === "") mistakes.set(path, "Choose a secret.");
    params.set(name, readValue(text, path, mistakes));
  }
  return Object.fromEntries(params);
}

export function readNode({ gpus: typed, ...form }: NodeForm, mistakes: Mistakes): FlowNode {
  if (nameMistake(form.id)) mistakes.set("id", NAME_RULE);
  const gpus = readAmount(typed, "gpus", mistakes);
  if (!Number.isInteger(Number(gpus))) mistakes.set("gpus", "Give a whole number.");
  const ports = (side: "requires" | "provides") =>
    form[side].map((port, index) => readPort(port, `${side}.${index}`, mistakes));
  const sameGpus = typed === amountText(form.resources?.gpus);
  return {
    ...form,
    params: readSettings(form.params, mistakes),
    requires: ports("requires"),
    provides: ports("provides"),
    timeout: readAmount(form.timeout, "timeout", mistakes),
    resources: sameGpus ? form.resources : { ...form.resources, gpus },
  };
}

export const outlineForm = ({ title, mode, inputs, outputs }: Outline): OutlineForm => ({
  title,
  mode,
  inputs: inputs.map(({ spec, initial }) => ({
    ...portForm(spec),
    initial: initial === null ? "" : writeJson(initial),
  })),
  outputs: outputs.join(", "),
});

export function readOutline(form: OutlineForm, mistakes: Mistakes): Outline {
  const outputs = form.outputs.split(/[\s,]+/).filter(Boolean);
  if (!outputs.every(isMessage)) mistakes.set("outputs", NAME_RULE);
  const inputs = form.inputs.map((port, index) => ({
    spec: readPort(port, `inputs.${index}`, mistakes),
    initial: port.initial?.trim()
      ? readValue(port.initial, `inputs.${index}.initial`, mistakes)
      : null,
  }));
  return { ...form, inputs, outputs };
}

/** The name in a text such as {"$secret": "token"}. */
export function secretIn(text: string): string | undefined {
  const value = tryJson(text);
  if (typeof value !== "object" || !value || isLosslessNumber(value)) return undefined;
  const [[key, name] = [], another] = Object.entries(value);
  return key === "$secret" && !another && typeof name === "string" ? name : undefined;
}

/** Parts of a flow as lines of text, so that two of them can be compared by eye. */
import { NEW_PORT } from "./forms";
import { same, writeJson } from "./json";
import type { Definition, FlowNode, Outline, Port } from "./types";

const USUAL: Record<string, unknown> = {
  ...NEW_PORT,
  title: "",
  timeout: null,
  device: null,
  device_policy: "require",
  cache: true,
  resources: null,
  bare: false,
  pickle: null,
  outputs: [],
  initial: null,
};

const unusual = (fields: object) =>
  Object.entries(fields)
    .filter(([name, value]) => !(name in USUAL && same(value, USUAL[name])))
    .map(([name, value]) => `${name} = ${writeJson(value)}`);

function portLine(side: string, { name, dtype, port, interval, ...rest }: Port, more = {}) {
  const named = port && port !== name.split(".").at(-1) && { port };
  const details = { ...named, ...rest, ...(Number(interval) > 0 && { interval }), ...more };
  return [`${side} ${name}: ${dtype}`, ...unusual(details)].join(", ");
}

export function describeNode(node?: FlowNode): string {
  if (!node) return "";
  const { params, requires, provides, source, defaults: _, timeout, ...fields } = node;
  return [
    ...unusual({ ...fields, timeout: timeout && Number(timeout) }),
    ...requires.map((port) => portLine("requires", port)),
    ...provides.map((port) => portLine("provides", port)),
    ...Object.entries(params).map(([name, value]) => `setting ${name} = ${writeJson(value)}`),
    ...(source ? ["", source.replace(/\n$/, "")] : []),
    "",
  ].join("\n");
}

export function describeOutline(outline?: Outline & Partial<Definition>): string {
  if (!outline) return "";
  const { title, mode, inputs, outputs, origin } = outline;
  return [
    ...unusual({ title, mode, outputs }),
    ...inputs.map(({ spec, initial }) => portLine("input", spec, { initial })),
    ...unusual(origin ?? {}).map((line) => `origin ${line}`),
    "",
  ].join("\n");
}

export interface Change {
  subject: string;
  verb: "added" | "changed" | "removed";
  before: string;
  after: string;
}

export function changesOf(published: Definition | null, draft: Definition): Change[] {
  const [old, now] = [published, draft].map((flow) => new Map(flow?.nodes.map((n) => [n.id, n])));
  const ids = new Set([...draft.nodes, ...(published?.nodes ?? [])].map(({ id }) => id));
  const texts = [
    ["Flow", describeOutline(published ?? undefined), describeOutline(draft)],
    ...[...ids].map((id) => [`Node ${id}`, describeNode(old?.get(id)), describeNode(now?.get(id))]),
  ];
  return texts
    .filter(([, before, after]) => before !== after)
    .map(([subject = "", before = "", after = ""]) => {
      return { subject, before, after, verb: !before ? "added" : after ? "changed" : "removed" };
    });
}

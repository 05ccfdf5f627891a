/** What has been typed and not saved. It outlasts a visit to another node or page. */
import { useState } from "preact/hooks";
import { useChange } from "../api/hooks";
import { bare } from "../app/format";
import { Store, useStore } from "../app/store";
import { flows } from "./api";
import { describeNode, describeOutline } from "./describing";
import {
  type Mistakes,
  type NodeForm,
  nodeForm,
  type OutlineForm,
  outlineForm,
  readNode,
  readOutline,
} from "./forms";
import { same } from "./json";
import type { Definition, Flow, FlowNode, Outline } from "./types";

/** A part of a flow that is edited and saved as one: a node, or all that is no node. */
interface Part<T, F> {
  /** A node's id, or "". */
  id: string;
  find: (definition: Definition) => T | undefined;
  put: (definition: Definition, value: T) => Definition;
  /** The part once a value is saved, since a node may be renamed. */
  after: (value: T) => Part<T, F>;
  formOf: (value: T) => F;
  read: (form: F, mistakes: Mistakes) => T;
  describe: (value?: T) => string;
}

export const OUTLINE: Part<Outline, OutlineForm> = {
  id: "",
  find: ({ title, mode, inputs, outputs }) => ({ title, mode, inputs, outputs }),
  put: (definition, outline) => ({ ...definition, ...outline }),
  after: () => OUTLINE,
  formOf: outlineForm,
  read: readOutline,
  describe: describeOutline,
};

export const nodePart = (id: string): Part<FlowNode, NodeForm> => ({
  id,
  find: ({ nodes }) => nodes.find((node) => node.id === id),
  put(definition, node) {
    const at = definition.nodes.findIndex((other) => other.id === id);
    const old = definition.nodes[at];
    if (!old) return { ...definition, nodes: [...definition.nodes, node] };
    // They were those of the old source's function. And what is typed is passed, whatever it equals.
    const standing = Object.entries(old.source === node.source ? old.defaults : {});
    const defaults = Object.fromEntries(
      standing.filter(([name]) => same(old.params[name], node.params[name])),
    );
    return { ...definition, nodes: definition.nodes.with(at, { ...node, defaults }) };
  },
  after: (node) => nodePart(node.id),
  formOf: nodeForm,
  read: readNode,
  describe: describeNode,
});

/** By `flow.node`: a form, and the part as it was when typing began. */
const edits = new Store(new Map<string, { base: unknown; form: unknown }>());
addEventListener("beforeunload", (event) => edits.value.size && event.preventDefault());

function setEdit(key: string, edit?: { base: unknown; form: unknown }) {
  const next = new Map(edits.value);
  if (edit) next.set(key, edit);
  else next.delete(key);
  edits.set(next);
}

const unsavedIn = (flow: string) =>
  [...edits.value.keys()].filter((key) => key.startsWith(`${flow}.`)).map(bare);

/** The ids of the parts of a flow that have unsaved changes. */
export function useUnsaved(flow: string): string[] {
  useStore(edits);
  return unsavedIn(flow);
}

export function forgetEdits(flow: string, ids = unsavedIn(flow)) {
  for (const id of ids) setEdit(`${flow}.${id}`);
}

/** Change the draft, unless this part of it is no longer what was `seen`. */
export function changePart<T, F>(
  flow: string,
  part: Part<T, F>,
  seen: unknown,
  change: (definition: Definition) => Definition,
) {
  return flows.change(flow, (definition) => {
    if (same(part.find(definition), seen)) return change(definition);
    const subject = part.id ? `Node '${part.id}'` : "The flow";
    throw new Error(`${subject} was changed elsewhere meanwhile, so nothing was saved.`);
  });
}

export function useEdit<T, F>(
  part: Part<T, F>,
  definition: Definition,
  reload: () => Promise<Flow>,
) {
  const key = `${definition.name}.${part.id}`;
  const edit = useStore(edits).get(key) as { base?: T; form: F } | undefined;
  const stored = part.find(definition);
  const form = edit?.form ?? part.formOf(stored as T);
  const mistakes: Mistakes = new Map();
  const value = part.read(form, mistakes);
  const { attempt, busy, error } = useChange();
  const [refused, setRefused] = useState<F>();

  return {
    form,
    mistakes,
    busy,
    dirty: Boolean(edit),
    error: refused === edit?.form ? error : "",
    /** Both sides, if the part has changed elsewhere since typing began. */
    conflict:
      edit && !busy && !same(edit.base, stored)
        ? { theirs: part.describe(stored), mine: part.describe(value) }
        : undefined,
    change(changes: Partial<F>) {
      const [base, next] = [edit ? edit.base : stored, { ...form, ...changes }];
      setEdit(key, base && same(next, part.formOf(base)) ? undefined : { base, form: next });
    },
    revert: () => setEdit(key),
    keepMine: () => setEdit(key, { base: stored, form: { ...form } }),
    save: (onSaved?: (value: T) => void) =>
      attempt(async () => {
        setRefused(form);
        const put = (latest: Definition) => part.put(latest, value);
        const saving = changePart(definition.name, part, edit?.base, put);
        const fresh = await saving.then(reload, reload);
        await saving;
        const typed = edits.value.get(key)?.form;
        setEdit(key);
        // What was typed while it was saved is the next edit.
        if (typed && typed !== form) {
          const next = part.after(value);
          const now = next.find(fresh.definition);
          const base = next.describe(now) === next.describe(value) ? now : value;
          setEdit(`${definition.name}.${next.id}`, { base, form: typed });
        }
        onSaved?.(value);
      }),
  };
}

export type Edit<T, F> = ReturnType<typeof useEdit<T, F>>;

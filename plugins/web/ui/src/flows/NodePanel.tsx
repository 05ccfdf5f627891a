import { Trash2, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import { useView } from "../app/address";
import { Confirm, Field, Select, Toggle } from "../parts/forms";
import { Notice } from "../parts/states";
import { Editor } from "./Code";
import { changePart, type Edit, forgetEdits, nodePart, useEdit } from "./edits";
import type { NodeForm } from "./forms";
import { NodeState } from "./NodeState";
import { Panel, type Scene, type Tab } from "./Panel";
import { Ports } from "./Ports";
import { Settings } from "./Settings";
import type { FlowNode, Issue, Kind } from "./types";

type NodeEdit = Edit<FlowNode, NodeForm>;

export function NodePanel({ id, ...scene }: Scene & { id: string }) {
  const { flow, kinds, reload } = scene;
  const { name, mode } = flow.definition;
  const [view, change] = useView();
  const { mayChange } = useRights();
  const part = nodePart(id);
  const edit = useEdit(part, flow.definition, reload);
  const { form, mistakes } = edit;
  const node = part.find(flow.definition);
  const kind = kinds.find(({ type }) => type === form.type);
  const issues = flow.issues.filter((issue) => issue.node === id);
  const removal = useChange();
  const [doomed, setDoomed] = useState<FlowNode>();

  async function remove() {
    await changePart(name, part, doomed, (latest) => ({
      ...latest,
      nodes: latest.nodes.filter((other) => other.id !== id),
    })).finally(reload);
    forgetEdits(name, [id]);
    change({ node: null, tab: null });
  }

  const ports = (["requires", "provides"] as const).map((side) => (
    <Ports
      key={side}
      flow={name}
      live={mode === "live"}
      side={side}
      ports={form[side]}
      mistakes={mistakes}
      issues={issues}
      onChange={(changed) => edit.change({ [side]: changed })}
    />
  ));
  const settings = (
    <>
      <Settings
        schema={kind?.settings_schema ?? null}
        settings={form.params}
        mistakes={mistakes}
        issues={issues}
        onChange={(params) => edit.change({ params })}
      />
      <Execution edit={edit} kind={kind} />
    </>
  );
  const source = <Source id={id} edit={edit} issues={issues} stored={node} {...scene} />;
  const tabs: Tab[] = [
    { name: "State", body: node && <NodeState node={node} {...scene} /> },
    ...(kind?.has_source ? [{ name: "Source", body: source, fields: [] }] : []),
    { name: "Ports", body: ports, fields: ["requires", "provides"] },
    { name: "Settings", body: settings, fields: ["params", "id", "timeout", "gpus"] },
  ];
  const tools = (
    <>
      <span class="tag">{kind?.title ?? form.type}</span>
      {mayChange && node && (
        <button type="button" class="icon" title="Remove node" onClick={() => setDoomed(node)}>
          <Trash2 />
        </button>
      )}
      <button
        type="button"
        class="icon"
        title="Close"
        onClick={() => change({ node: null, tab: null })}
      >
        <X />
      </button>
    </>
  );
  const atItsField = ({ code, port }: Issue) =>
    view.tab === "settings" && code === "bad_setting" && port !== null;
  const others = issues.filter((issue) => !atItsField(issue));
  const notices = [removal.error, ...others.slice(0, 5).map(({ message }) => message)];
  return (
    <>
      <Panel
        title={`Node ${id}`}
        tools={tools}
        notices={notices.map((text) => <Notice key={text}>{text}</Notice>)}
        tabs={tabs}
        edit={edit}
        onSaved={(saved) => saved.id !== id && change({ node: saved.id })}
      />
      {doomed && (
        <Confirm
          question={`Remove ${id}?`}
          verb="Remove"
          onConfirm={() => removal.attempt(remove)}
          onClose={() => setDoomed(undefined)}
        >
          It leaves the draft, with its source and settings.
        </Confirm>
      )}
    </>
  );
}

interface SourceProps extends Scene {
  id: string;
  edit: NodeEdit;
  stored?: FlowNode;
  issues: Issue[];
}

function Source({ id, flow, edit, stored, issues }: SourceProps) {
  const { mayChange } = useRights();
  const { origin } = flow.definition;
  const { source, pickle } = edit.form;
  const syntax = source === stored?.source && issues.find(({ code }) => code === "syntax_error");
  const imported = origin && stored?.source?.match(/^from (\S+) import (\w+) as process\n$/);
  return (
    <>
      <Notice tone="info">
        {pickle &&
          "This node is a pickled function from a script or a notebook. Source that you save here replaces it."}
      </Notice>
      <Notice tone="info">
        {imported &&
          `The function \`${imported[2]}\` is in the module \`${imported[1]}\` of the project. Change it there, or replace this import.`}
      </Notice>
      <Editor
        label={`Source of ${id}`}
        text={source ?? ""}
        readOnly={!mayChange}
        faultyLine={Number(syntax ? (syntax.message.match(/line (\d+)\)\.$/)?.[1] ?? 0) : 0)}
        onText={(text) => edit.change({ source: text || (pickle ? null : "") })}
      />
      {mayChange && (
        <small class="muted keys">Ctrl+S saves. Escape, then Tab, leaves the editor.</small>
      )}
    </>
  );
}

function Execution({ edit: { form, mistakes, change }, kind }: { edit: NodeEdit; kind?: Kind }) {
  const field = (name: "id" | "title" | "timeout" | "gpus") => ({
    value: form[name],
    error: mistakes.get(name),
    onText: (text: string) => change({ [name]: text }),
  });
  return (
    <section class="entries" aria-label="Node">
      <h3>Node</h3>
      <div class="main">
        <Field label="Id" {...field("id")} />
        <Field label="Title" {...field("title")} />
      </div>
      <div class="main">
        <Field label="Timeout in seconds" placeholder="none" {...field("timeout")} />
        {!kind?.live_only && <Field label="GPUs" placeholder="0" {...field("gpus")} />}
      </div>
      {!kind?.live_only && (
        <>
          <div class="main">
            <Field
              label="Device"
              placeholder="a worker's label"
              value={form.device ?? ""}
              onText={(device) => change({ device: device || null })}
            />
            <div class="field">
              <Select
                label="Without it"
                value={form.device_policy}
                options={[
                  ["require", "wait"],
                  ["prefer", "run here"],
                ]}
                onChoose={(device_policy) => change({ device_policy })}
              />
            </div>
          </div>
          <Toggle label="Cache" on={form.cache} onToggle={(cache) => change({ cache })} />
        </>
      )}
      {kind?.has_source && (
        <Toggle
          label="Returns its one output as it is, not in a dict"
          on={form.bare}
          onToggle={(bare) => change({ bare })}
        />
      )}
    </section>
  );
}

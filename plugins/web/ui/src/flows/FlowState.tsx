/** A flow at a glance: what is wrong, what goes in and comes out, and where it is defined. */
import { Send } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import { href, useView } from "../app/address";
import { counted } from "../app/format";
import { Field, Form, Select } from "../parts/forms";
import { Message, Notice } from "../parts/states";
import { isJson, readValue } from "../submit/fields";
import { flows } from "./api";
import { Values } from "./NodeState";
import type { Scene } from "./Panel";
import { type Definition, type Issue, local, qualified } from "./types";

const MOST_LISTED = 50;

/** The inputs, and in a live flow also the messages of its own that no node provides. */
function fromOutside({ name, mode, inputs, nodes }: Definition) {
  const provided = new Set(
    nodes.flatMap((node) => node.provides.map((port) => local(name, port.name))),
  );
  const awaited = (mode === "live" ? nodes : [])
    .flatMap((node) => node.requires)
    .filter(
      (port) => !provided.has(local(name, port.name)) && !local(name, port.name).includes("."),
    );
  const ports = [...awaited, ...inputs.map(({ spec }) => spec)];
  return [...new Map(ports.map((port) => [local(name, port.name), port])).values()];
}

export function FlowState({ flow, activity }: Scene) {
  const { name, outputs, nodes } = flow.definition;
  const { mayChange } = useRights();
  const specs = useMemo(() => fromOutside(flow.definition), [flow.definition]);
  const failing = [...activity.nodes]
    .filter(([, { status, notice }]) => status === "error" || notice)
    .map(([node, { error, notice }]) => ({
      node,
      message: `${node}: ${error || notice || "failed"}`,
    }));
  return (
    <>
      <Problems title="Issues" problems={flow.issues} />
      <Problems title="In trouble" problems={failing} />
      {mayChange && activity.live?.active && specs.length > 0 && (
        <section class="entries" aria-label="Post a value">
          <h3>Post a value</h3>
          {specs.slice(0, MOST_LISTED).map((spec) => (
            <Posting key={spec.name} flow={name} {...spec} />
          ))}
        </section>
      )}
      <Values title="Inputs" flow={name} messages={specs} activity={activity} />
      <Values
        title="Outputs"
        flow={name}
        messages={outputs.map((output) => ({ name: output }))}
        activity={activity}
      />
      <Origin {...flow.definition} />
      <p class="muted padded">
        {nodes.length
          ? "Choose a node to see its values, logs, source and settings."
          : "Add a node, and declare the flow's inputs under Settings."}
      </p>
    </>
  );
}

function Problems({
  title,
  problems,
}: {
  title: string;
  problems: Pick<Issue, "node" | "message">[];
}) {
  const [view] = useView();
  if (!problems.length) return null;
  const place = (node: string | null) =>
    href(location.pathname, { run: view.run, node, tab: !node && "settings" });
  return (
    <section class="entries" aria-label={title}>
      <h3>{title}</h3>
      <ul class="problems">
        {problems.slice(0, MOST_LISTED).map(({ node, message }) => (
          <li key={message}>
            <a href={place(node)}>
              <Message text={message} />
            </a>
          </li>
        ))}
      </ul>
      {problems.length > MOST_LISTED && (
        <p class="muted">And {counted(problems.length - MOST_LISTED, "other")}.</p>
      )}
    </section>
  );
}

function Posting({ flow, name, dtype }: { flow: string; name: string; dtype: string }) {
  const [text, setText] = useState(dtype === "bool" ? "true" : "");
  const { attempt, error } = useChange();
  const post = () => attempt(() => flows.post(qualified(flow, name), readValue(dtype, text)));
  const label = local(flow, name);
  return (
    <Form class="main" onSubmit={post}>
      {dtype === "bool" ? (
        <div class="field">
          <Select label={label} value={text} options={["true", "false"]} onChoose={setText} />
          <small class="invalid">{error}</small>
        </div>
      ) : (
        <Field
          label={label}
          tag={dtype}
          type={isJson(dtype) ? "lines" : "text"}
          value={text}
          error={error}
          onText={setText}
        />
      )}
      <button type="submit" id={`post-${label}`} aria-label={`Post ${label}`}>
        <Send /> Post
      </button>
    </Form>
  );
}

function Origin({ origin, edited }: Definition) {
  if (!origin) return null;
  const { module, root, host, commit } = origin;
  const facts = {
    Module: module,
    Folder: root,
    Machine: host,
    Commit: commit.replace(/(\w{10})\w+/, "$1"),
  };
  return (
    <section class="readings" aria-label="Defined in code">
      <h3>Defined in code</h3>
      <dl>
        {Object.entries(facts)
          .filter(([, fact]) => fact)
          .map(([label, fact]) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd class="id verbatim">{fact}</dd>
            </div>
          ))}
      </dl>
      <Notice tone={edited ? "warning" : "info"}>
        {edited
          ? "It has been edited here, so `fluksio sync` refuses it. `fluksio sync --force` replaces these edits with the code's flow."
          : "`fluksio sync` keeps it as the code has it. Once it is edited here, that takes `--force`."}
      </Notice>
    </section>
  );
}

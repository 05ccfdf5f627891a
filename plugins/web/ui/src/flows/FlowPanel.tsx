/** What is beside the canvas while no node is chosen. */
import { Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import { navigate } from "../app/address";
import { Confirm, Field, Select } from "../parts/forms";
import { Notice } from "../parts/states";
import { flows } from "./api";
import { forgetEdits, OUTLINE, useEdit } from "./edits";
import { FlowState } from "./FlowState";
import { Panel, type Scene } from "./Panel";
import { Ports } from "./Ports";
import { MODES } from "./types";

export function FlowPanel(scene: Scene) {
  const { flow, reload } = scene;
  const edit = useEdit(OUTLINE, flow.definition, reload);
  const { form, mistakes, change } = edit;
  const { mayChange } = useRights();
  const removal = useChange();
  const [doomed, setDoomed] = useState("");
  const { name } = flow.definition;
  const issues = flow.issues.filter(({ node }) => !node);
  const unknown = issues.find(({ code }) => code === "unknown_output");

  async function remove() {
    await flows.delete(name, doomed).catch(async (refusal) => {
      await reload();
      throw refusal;
    });
    forgetEdits(name);
    navigate("/flows", { replace: true });
  }

  const settings = (
    <>
      <div class="entries">
        <div class="main">
          <Field label="Title" value={form.title} onText={(title) => change({ title })} />
          <div class="field">
            <Select
              label="Mode"
              value={form.mode}
              options={MODES}
              onChoose={(mode) => change({ mode })}
            />
          </div>
        </div>
        <Field
          label="Outputs"
          value={form.outputs}
          hint="The messages that make a run's result, with commas between. With none, all do."
          error={mistakes.get("outputs") ?? unknown?.message}
          onText={(outputs) => change({ outputs })}
        />
      </div>
      <Ports
        flow={name}
        live={form.mode === "live"}
        side="inputs"
        ports={form.inputs}
        mistakes={mistakes}
        issues={issues}
        onChange={(inputs) => change({ inputs })}
      />
    </>
  );
  const tools = mayChange && (
    <button type="button" class="icon" title="Delete flow" onClick={() => setDoomed(flow.revision)}>
      <Trash2 />
    </button>
  );
  const tabs = [
    { name: "State", body: <FlowState {...scene} /> },
    { name: "Settings", body: settings, fields: ["inputs", "outputs"] },
  ];
  return (
    <>
      <Panel
        title="Flow"
        tools={tools}
        notices={<Notice>{removal.error}</Notice>}
        tabs={tabs}
        edit={edit}
      />
      {doomed && (
        <Confirm
          question={`Delete ${name}?`}
          verb="Delete"
          onConfirm={() => removal.attempt(remove)}
          onClose={() => setDoomed("")}
        >
          The published flow, its draft and any live values go for good. Its runs stay.
        </Confirm>
      )}
    </>
  );
}

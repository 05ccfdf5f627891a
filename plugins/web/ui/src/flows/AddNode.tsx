import { useState } from "preact/hooks";
import { useChange } from "../api/hooks";
import { useView } from "../app/address";
import { Field, Form, Select } from "../parts/forms";
import { flows } from "./api";
import { Dialog } from "./Dialog";
import { nameMistake } from "./forms";
import type { Scene } from "./Panel";

const FIRST_SOURCE = `def process(**inputs):
    # Takes each required port and setting by name, and returns the provided ports.
    return {}
`;

export function AddNode({ flow, kinds, reload, onClose }: Scene & { onClose: () => void }) {
  const { name, mode } = flow.definition;
  const offered = kinds.filter((kind) => mode === "live" || !kind.live_only);
  const [type, setType] = useState("python");
  const kind = offered.find((other) => other.type === type) ?? offered[0];
  const [id, setId] = useState("");
  const [, change] = useView();
  const { attempt, busy, error } = useChange();

  async function add() {
    const mistake = nameMistake(id);
    if (mistake) throw new Error(mistake);
    const node = { id, type: kind?.type, source: kind?.type === "python" ? FIRST_SOURCE : null };
    await flows.change(name, (latest) => ({ ...latest, nodes: [...latest.nodes, node] }));
    await reload();
    change({ node: id, tab: kind?.has_source ? "source" : "settings" });
    onClose();
  }

  return (
    <Dialog title="Add a node" onClose={onClose}>
      <Form class="" onSubmit={() => attempt(add)}>
        <div class="entries">
          <Field label="Id" value={id} error={error} onText={setId} />
          <div class="field">
            <Select
              label="Kind"
              value={kind?.type ?? ""}
              options={offered.map((other): [string, string] => [other.type, other.title])}
              onChoose={setType}
            />
            <small class="muted">{kind?.description.replaceAll("`", "")}</small>
          </div>
        </div>
        <footer class="toolbar">
          <button type="submit" class="primary end" disabled={busy}>
            Add to draft
          </button>
        </footer>
      </Form>
    </Dialog>
  );
}

import { Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { IDLE_POLL_MS, useChange, useQuery, useRights } from "../api/hooks";
import { navigate } from "../app/address";
import { counted } from "../app/format";
import { Field, Form, Select } from "../parts/forms";
import { PageHeading, Time } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { flows } from "./api";
import { Dialog } from "./Dialog";
import { nameMistake } from "./forms";
import { type Listed, MODES } from "./types";
import "./flows.css";

export function FlowsPage() {
  const query = useQuery("flows", flows.list, { pollMs: () => IDLE_POLL_MS });
  const { mayChange } = useRights();
  const [creating, setCreating] = useState(false);
  return (
    <>
      <PageHeading title="Flows">
        {mayChange && (
          <button type="button" class="primary" onClick={() => setCreating(true)}>
            <Plus /> New flow
          </button>
        )}
      </PageHeading>
      <Loaded query={query}>
        {(listed) =>
          listed.length ? (
            <ul class="flow-list" aria-label="Flows">
              {listed.map((flow) => (
                <Entry key={flow.name} {...flow} />
              ))}
            </ul>
          ) : (
            <div class="card">
              <Empty title="No flows yet">
                Make one here, or declare one in Python and run <code>fluksio sync</code>.
              </Empty>
            </div>
          )
        }
      </Loaded>
      {creating && <NewFlow onClose={() => setCreating(false)} />}
    </>
  );
}

function Entry({ name, title, mode, module, published, ...flow }: Listed) {
  return (
    <li class="card">
      <h2 class="clip">
        <a href={`/flows/${name}`}>{name}</a>
      </h2>
      <p class="muted clip">{title}</p>
      <div class="row">
        <span class="tag">{mode}</span>
        {module && <span class="tag clip">from {module}</span>}
        {mode === "live" && !flow.enabled && <span class="tag warning">stopped</span>}
        {flow.has_draft && <span class="tag warning">{published ? "draft" : "not published"}</span>}
        {flow.error_count > 0 && (
          <small class="invalid">{counted(flow.error_count, "issue")}</small>
        )}
      </div>
      <small class="muted">
        {counted(flow.node_count, "node")} · changed <Time moment={flow.updated_at} />
      </small>
    </li>
  );
}

function NewFlow({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const [title, setTitle] = useState("");
  const [mode, setMode] = useState("batch");
  const { attempt, busy, error } = useChange();

  async function create() {
    const mistake = nameMistake(name);
    if (mistake) throw new Error(mistake);
    await flows.create(name, { title, mode });
    navigate(`/flows/${name}`);
  }

  return (
    <Dialog title="New flow" onClose={onClose}>
      <Form class="" onSubmit={() => attempt(create)}>
        <div class="entries">
          <Field label="Name" value={name} error={error} onText={setName} />
          <Field label="Title" value={title} onText={setTitle} />
          <div class="field">
            <Select label="Mode" value={mode} options={MODES} onChoose={setMode} />
            <small class="muted">
              {mode === "batch"
                ? "It runs when asked, and each run is recorded."
                : "Once published, it answers every message."}
            </small>
          </div>
        </div>
        <footer class="toolbar">
          <button type="submit" class="primary end" disabled={busy}>
            Create
          </button>
        </footer>
      </Form>
    </Dialog>
  );
}

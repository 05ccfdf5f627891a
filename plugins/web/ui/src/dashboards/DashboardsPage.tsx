import { Plus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { IDLE_POLL_MS, useChange, useQuery, useRights } from "../api/hooks";
import { navigate } from "../app/address";
import { counted } from "../app/format";
import { Confirm, Field, Form, Select } from "../parts/forms";
import { Card, PageHeading, Time } from "../parts/layout";
import { Empty, Loaded, Notice } from "../parts/states";
import { dashboards, type Summary } from "./api";
import "./dashboards.css";

const nameFor = (title: string) =>
  title
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .match(/[a-z0-9_]+/g)
    ?.join("_")
    .slice(0, 128) ?? "";

export function DashboardsPage() {
  const query = useQuery("dashboards", dashboards.all, { pollMs: () => IDLE_POLL_MS });
  const { mayChange } = useRights();
  const [doomed, setDoomed] = useState("");
  const removal = useChange();

  const entry = ({
    name,
    title,
    widget_count,
    flows,
    has_draft,
    published,
    updated_at,
  }: Summary) => (
    <li key={name} class="row">
      <a href={`/dashboards/${name}`}>
        <b>{title || name}</b>
      </a>
      {has_draft && <span class="tag">{published ? "has a draft" : "not published"}</span>}
      <span class="muted">
        {[counted(widget_count, "widget"), flows.join(", ")].filter(Boolean).join(" · ")}
      </span>
      <span class="muted end">
        <Time moment={updated_at} />
      </span>
      {mayChange && (
        <button type="button" class="icon" title={`Delete ${name}`} onClick={() => setDoomed(name)}>
          <Trash2 />
        </button>
      )}
    </li>
  );

  return (
    <div class="stack narrow">
      <PageHeading title="Dashboards" />
      <Notice>{removal.error}</Notice>
      <div class="card">
        <Loaded query={query}>
          {(all) =>
            all.length ? (
              <ul class="registry">{all.map(entry)}</ul>
            ) : (
              <Empty title="No dashboards yet">
                A dashboard shows a live flow as it goes, or any runs of a batch flow.
              </Empty>
            )
          }
        </Loaded>
      </div>
      {mayChange && query.data && <Creating taken={query.data.map(({ name }) => name)} />}
      {doomed && (
        <Confirm
          question={`Delete ${doomed}?`}
          verb="Delete"
          onConfirm={() => removal.attempt(() => dashboards.remove(doomed))}
          onClose={() => setDoomed("")}
        >
          The dashboard and its draft go for good. Flows and runs stay.
        </Confirm>
      )}
    </div>
  );
}

function Creating({ taken }: { taken: string[] }) {
  const flows = useQuery("flows", api.flows).data?.map(({ name }) => name) ?? [];
  const [title, setTitle] = useState("");
  const [picked, setFlow] = useState<string>();
  const flow = picked ?? flows[0];
  const { attempt, busy, error } = useChange();
  // A title in another script has no letters for an address.
  let name = nameFor(title);
  for (let number = 1; !name; number++)
    if (!taken.includes(`dashboard_${number}`)) name = `dashboard_${number}`;

  const create = () =>
    attempt(async () => {
      await dashboards.create(name, title.trim());
      navigate(`/dashboards/${name}?edit=1`);
    });
  const build = () =>
    attempt(async () => navigate(`/dashboards/${(await dashboards.fromFlow(flow ?? "")).name}`));

  return (
    <Card title="New dashboard">
      <Notice>{error}</Notice>
      <Form class="adding" onSubmit={create}>
        <Field
          label="Title"
          value={title}
          onText={setTitle}
          required
          hint={title && `/dashboards/${name}`}
        />
        <button type="submit" class="primary" disabled={busy}>
          <Plus /> Create
        </button>
      </Form>
      {flow && (
        <Form class="adding" onSubmit={build}>
          <Select
            label="Or from what a flow declares"
            value={flow}
            options={flows}
            onChoose={setFlow}
          />
          <button type="submit" disabled={busy}>
            Build
          </button>
        </Form>
      )}
    </Card>
  );
}

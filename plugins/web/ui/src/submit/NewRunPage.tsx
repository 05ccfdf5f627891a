import { api } from "../api/client";
import { useQuery, useRights } from "../api/hooks";
import type { FlowSummary } from "../api/types";
import { navigate, useView } from "../app/address";
import { Select, Toggle } from "../parts/forms";
import { PageHeading } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { StartSearch } from "../search/StartSearch";
import { RunForm } from "./RunForm";

export function NewRunPage() {
  const flows = useQuery("flows", async () =>
    (await api.flows()).filter((flow) => flow.mode === "batch"),
  );
  const { mayChange } = useRights();
  return (
    <div class="narrow stack">
      <PageHeading under="Runs" title="New run" />
      {mayChange ? (
        <Loaded query={flows}>{(data) => <FlowChoice flows={data} />}</Loaded>
      ) : (
        <Empty title="A viewer cannot start runs">Ask an admin for a member's token.</Empty>
      )}
    </div>
  );
}

function FlowChoice({ flows }: { flows: FlowSummary[] }) {
  const [view, change] = useView();
  const flow = view.flow ?? flows[0]?.name;
  if (!flow) {
    return (
      <Empty title="No flow to run yet">
        Declare one in Python, then run <code>fluksio sync</code> in its folder.
      </Empty>
    );
  }
  const options = flows.map(({ name, title }): [string, string] => [
    name,
    title ? `${name} · ${title}` : name,
  ]);
  return (
    <div class="card">
      <header>
        <Select
          label="Flow"
          value={flow}
          options={options}
          onChoose={(name) => change({ flow: name, like: null, draft: null })}
        />
        <div class="row end">
          {flows.some(({ name, has_draft }) => name === flow && has_draft) && (
            <span class="tag">has a draft</span>
          )}
          <Toggle
            label="Use draft"
            on={Boolean(view.draft)}
            onToggle={(on) => change({ draft: on && 1 })}
          />
          <StartSearch key={flow} flow={flow} draft={Boolean(view.draft)} />
        </div>
      </header>
      <RunForm
        key={flow}
        flow={flow}
        draft={Boolean(view.draft)}
        like={view.like}
        onStarted={(run) => navigate(`/runs/${run.id}`)}
      />
    </div>
  );
}

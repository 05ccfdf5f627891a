import { ChartSpline } from "lucide-preact";
import { api, get } from "../api/client";
import { IDLE_POLL_MS, useQuery } from "../api/hooks";
import { STATUSES, type SweepSummary, type Table } from "../api/types";
import { href, useView } from "../app/address";
import { counted, shortId } from "../app/format";
import { Select } from "../parts/forms";

/** The latest sweeps, and any older ones that are on the page. */
function useSweeps(flow: string, table?: Table): Map<string, string> {
  const onPage =
    table?.runs.flatMap((run) => (run.group_id ? { id: run.group_id, flow: run.flow } : [])) ?? [];
  const { data = [] } = useQuery(flow, () => get<SweepSummary[]>("/runs/groups", { flow }), {
    revision: onPage[0]?.id,
    pollMs: () => IDLE_POLL_MS,
  });
  const title = (sweep: { id: string; flow: string }) => `${sweep.flow} ${shortId(sweep.id)}`;
  const sweeps = new Map(
    data.map((sweep) => [sweep.id, `${title(sweep)}, ${counted(sweep.runs, "run")}`]),
  );
  for (const sweep of onPage) if (!sweeps.has(sweep.id)) sweeps.set(sweep.id, title(sweep));
  return sweeps;
}

export function Filters({ table }: { table?: Table }) {
  const [{ flow = "", status = "", group = "" }, change] = useView();
  const overview =
    useQuery("overview", api.overview, { follows: () => true, pollMs: () => IDLE_POLL_MS }).data ??
    [];
  const sweeps = useSweeps(flow, table);
  // Another selection of runs may lack the column that these are sorted by.
  const filter = (name: string) => (value: string) =>
    change(
      { [name]: value, page: null, ...(name !== "status" && { sort: null, order: null }) },
      { replace: false },
    );
  const inProgress = (["running", "queued"] as const).flatMap((state) => {
    const count = overview.reduce((sum, entry) => sum + entry[state], 0);
    return count ? `${count.toLocaleString("en")} ${state}` : [];
  });
  return (
    <div class="toolbar">
      <Select
        label="Flow"
        value={flow}
        options={[["", "All"], ...overview.map((entry) => entry.flow)]}
        onChoose={filter("flow")}
      />
      <Select
        label="Status"
        value={status}
        options={[["", "All"], ...STATUSES]}
        onChoose={filter("status")}
      />
      <Select
        label="Sweep"
        value={group}
        options={[["", "All"], ...sweeps]}
        onChoose={filter("group")}
      />
      {group && (
        <a class="button" href={href("/compare", { group })}>
          <ChartSpline /> Compare this sweep
        </a>
      )}
      {inProgress.length > 0 && <span class="pulse running end">{inProgress.join(", ")}</span>}
    </div>
  );
}

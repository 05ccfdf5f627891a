import { LayoutDashboard, WandSparkles, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange, useQuery, useRights } from "../api/hooks";
import { href, navigate } from "../app/address";
import { unique } from "../app/values";
import { MOST_RUNS } from "../compare/Curves";
import { useModal } from "../parts/modal";
import { Loaded, Notice } from "../parts/states";
import { dashboards, type Summary } from "./api";
import "./dashboards.css";

type Runs = { id: string; flow: string }[];
const TITLE = "Open in dashboard";

export function OpenInDashboard({ runs }: { runs: Runs }) {
  const [open, setOpen] = useState(false);
  if (!runs.length) return null;
  return (
    <>
      <button type="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <LayoutDashboard /> {TITLE}
      </button>
      {open && <Menu runs={runs} onClose={() => setOpen(false)} />}
    </>
  );
}

function Menu({ runs, onClose }: { runs: Runs; onClose: () => void }) {
  const { dialog } = useModal();
  const query = useQuery("dashboards", dashboards.all);
  const { attempt, busy, error } = useChange();
  const { mayChange } = useRights();
  const shown = runs.slice(0, MOST_RUNS);
  const flows = unique(shown.map(({ flow }) => flow));
  const link = (name: string) =>
    href(`/dashboards/${name}`, { runs: shown.map(({ id }) => id).join() });
  const fits = (dashboard: Summary) => Number(dashboard.flows.some((flow) => flows.includes(flow)));
  const build = (flow: string) =>
    attempt(async () => navigate(link((await dashboards.fromFlow(flow)).name)));

  function choices(all: Summary[]) {
    const lacking = flows.filter(
      (flow) => !all.some((dashboard) => dashboard.flows.includes(flow)),
    );
    if (!all.length && !mayChange) return <p class="muted">There are no dashboards yet.</p>;
    return (
      <ul>
        {(mayChange ? lacking : []).map((flow) => (
          <li key={`from ${flow}`}>
            <button type="button" disabled={busy} onClick={() => build(flow)}>
              <WandSparkles /> <span class="clip">Build one from {flow}</span>
            </button>
          </li>
        ))}
        {all
          .toSorted((a, b) => fits(b) - fits(a))
          .map(({ name, title, flows }) => (
            <li key={name}>
              <a class="button" href={link(name)}>
                <LayoutDashboard /> <span class="clip">{title || name}</span>
                <small class="muted clip">{flows.join(", ")}</small>
              </a>
            </li>
          ))}
      </ul>
    );
  }

  return (
    <dialog ref={dialog} class="dashboard-menu" aria-label={TITLE} onClose={onClose}>
      <div class="stack">
        <form method="dialog" class="row">
          <h2>{TITLE}</h2>
          <button type="submit" class="icon" title="Close">
            <X />
          </button>
        </form>
        <Notice tone="info">
          {runs.length > MOST_RUNS && `A dashboard shows the first ${MOST_RUNS} of these runs.`}
        </Notice>
        <Notice>{error}</Notice>
        <Loaded query={query}>{choices}</Loaded>
      </div>
    </dialog>
  );
}

import { Square } from "lucide-preact";
import { useState } from "preact/hooks";
import { BUSY_POLL_MS, IDLE_POLL_MS, useChange, useQuery, useRights } from "../api/hooks";
import { exact, rounded, shortId } from "../app/format";
import { Confirm } from "../parts/forms";
import { Card } from "../parts/layout";
import { Status } from "../parts/Status";
import { Notice } from "../parts/states";
import { type Search, searches, type TrialStatus } from "./api";
import { rangeText } from "./ranges";
import { StartSearch } from "./StartSearch";
import "./search.css";

/** In the bar's order, each with the tone that it takes. */
const TONES: Record<TrialStatus, string> = {
  ok: "ok",
  pruned: "cached",
  no_value: "warning",
  error: "error",
  abandoned: "abandoned",
  cancelled: "cancelled",
  deleted: "cancelled",
  running: "running",
  queued: "queued",
};

/** Nothing, unless the sweep is a search. */
export function SearchCard({ group }: { group: string }) {
  const { data, error, stale } = useQuery(["search", group], () => searches.ofGroup(group), {
    pollMs: (search) => !!search && (search.status === "running" ? BUSY_POLL_MS : IDLE_POLL_MS),
  });
  if (!data || stale) return <Notice>{error?.message}</Notice>;
  const goal = `${data.maximize ? "Maximize" : "Minimize"} ${data.objective}`;
  return (
    <Card
      title="Search"
      hint={data.prune ? `${goal}, pruning by ${data.prune}` : goal}
      tools={<Tools search={data} />}
    >
      <Notice>{data.status === "error" && data.status_reason}</Notice>
      {data.notices.map((notice) => (
        <Notice key={notice} tone="warning">
          {notice}
        </Notice>
      ))}
      <div class="search padded">
        <Progress search={data} />
        <Best search={data} />
        <Space search={data} />
      </div>
    </Card>
  );
}

function Tools({ search }: { search: Search }) {
  const [asking, setAsking] = useState(false);
  const { attempt, busy, error } = useChange();
  const { mayChange } = useRights();
  return (
    <>
      <Notice>{error}</Notice>
      <Status status={search.status} />
      {mayChange && search.status === "running" && (
        <button type="button" class="danger" disabled={busy} onClick={() => setAsking(true)}>
          <Square /> Stop
        </button>
      )}
      {search.status !== "running" && (
        <StartSearch flow={search.flow} draft={search.draft} like={search} />
      )}
      {asking && (
        <Confirm
          question="Stop this search?"
          verb="Stop"
          onConfirm={() => attempt(() => searches.cancel(search.id))}
          onClose={() => setAsking(false)}
        >
          The trials that are under way are cancelled. Those that have ended stay.
        </Confirm>
      )}
    </>
  );
}

function Progress({ search: { counts, ended, trials } }: { search: Search }) {
  const parts = (Object.keys(TONES) as TrialStatus[]).filter((status) => counts[status]);
  return (
    <div>
      <h3 class="muted">Trials</h3>
      <p class="search-figure">
        {ended} of {trials}
      </p>
      <div class="search-bar">
        {parts.map((status) => (
          <span
            key={status}
            class={TONES[status]}
            style={{ width: `${(100 * (counts[status] ?? 0)) / trials}%` }}
          />
        ))}
      </div>
      <ul class="row">
        {parts.map((status) => (
          <li key={status} class={`pulse ${TONES[status]}`}>
            {counts[status]} {status === "no_value" ? "without a value" : status}
          </li>
        ))}
      </ul>
    </div>
  );
}

function Best({ search: { best, objective, status } }: { search: Search }) {
  return (
    <div>
      <h3 class="muted">Best {objective}</h3>
      <p class="search-figure" title={best ? exact(best.value) : undefined}>
        {best ? rounded(best.value, 5) : status === "running" ? "None yet" : "None"}
      </p>
      {best && (
        <a href={`/runs/${best.run}`}>
          Run <span class="id">{shortId(best.run)}</span>
        </a>
      )}
    </div>
  );
}

function Space({ search: { space, best } }: { search: Search }) {
  return (
    <table class="search-space">
      <thead>
        <tr>
          <th>Parameter</th>
          <th>Range</th>
          <th>Best</th>
        </tr>
      </thead>
      <tbody>
        {Object.entries(space).map(([name, dimension]) => (
          <tr key={name}>
            <td>{name}</td>
            <td>
              <code>{rangeText(dimension)}</code>
            </td>
            <td>{exact(best?.params[name])}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

import { useMemo, useState } from "preact/hooks";
import type { Row, Table } from "../api/types";
import { href, listOf, useView } from "../app/address";
import { counted, shortId } from "../app/format";
import { unique } from "../app/values";
import { OpenInDashboard } from "../dashboards/OpenInDashboard";
import { Card, CopyButton, PageHeading } from "../parts/layout";
import { Empty, Loaded, Notice } from "../parts/states";
import { DiffLink } from "../provenance/DiffLink";
import { Exports } from "../runs/Exports";
import { RunTable, useTable } from "../runs/RunTable";
import { SearchCard } from "../search/SearchCard";
import { Curves } from "./Curves";
import { brushFilter, Sweep } from "./Sweep";
import { subjectsOf } from "./subjects";

const MOST_RUNS = 500;

export function ComparePage() {
  const [{ ids, group }] = useView();
  if (ids || group) return <Chosen ids={ids} group={group} />;
  return (
    <Empty title="Nothing to compare">
      Tick two or more <a href="/runs">runs</a>, then press Compare.
    </Empty>
  );
}

function Chosen({ ids, group }: { ids?: string; group?: string }) {
  const query = useTable({ ids, group, limit: MOST_RUNS });
  const flows = unique(query.data?.runs.map((run) => run.flow)).join(", ");
  const detail = query.data && (
    <span class="muted">
      {[flows, counted(query.data.total, "run")].filter(Boolean).join(" · ")}
    </span>
  );
  return (
    <>
      <PageHeading
        under="Runs"
        title={group ? `Sweep ${shortId(group)}` : "Compare"}
        detail={detail}
      >
        <a class="button" href={href("/runs", { ids, group })}>
          Show in Runs
        </a>
        <DiffLink ids={query.data?.runs.map((run) => run.id) ?? []} />
        <OpenInDashboard runs={query.data?.runs ?? []} />
        <Exports filters={{ ids, group }} />
        <CopyButton label="Copy link" text={location.href} />
      </PageHeading>
      {group && <SearchCard group={group} />}
      <Loaded query={query}>
        {(table) =>
          table.total ? (
            <Comparison table={table} missing={listOf(ids).length - table.total} />
          ) : (
            <Empty title="These runs are gone">
              They were deleted. Choose other <a href="/runs">runs</a>.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Comparison({ table, missing }: { table: Table; missing: number }) {
  const [view, change] = useView();
  const [focus, setFocus] = useState<string>();
  const subjects = useMemo(() => subjectsOf(table), [table]);
  const hidden = listOf(view.hide);
  const ticked = table.runs.map((run) => run.id).filter((id) => !hidden.includes(id));
  const inRanges = brushFilter(table, view);
  const shownIds = table.runs
    .filter((row: Row) => ticked.includes(row.id) && inRanges(row))
    .map((row) => row.id)
    .join();
  const shown = useMemo(
    () => subjects.filter(({ run }) => shownIds.includes(run.id)),
    [subjects, shownIds],
  );
  const tick = (ids: string[]) =>
    change({ hide: table.runs.flatMap(({ id }) => (ids.includes(id) ? [] : id)).join() });

  return (
    <>
      <Notice tone="info">
        {missing > 0 && `${counted(missing, "run")} of this comparison cannot be found.`}
      </Notice>
      <Notice tone="info">
        {table.total > MOST_RUNS &&
          `This shows the first ${MOST_RUNS} runs in the table's order. Sort it to see others.`}
      </Notice>
      <Card title="Curves" hint="Drag across a chart to zoom">
        {shown.length ? (
          <Curves subjects={shown} focus={focus} onFocus={setFocus} />
        ) : (
          <p class="muted padded">Every run is hidden. Tick one below, or clear the ranges.</p>
        )}
      </Card>
      {(table.runs.length > 2 || view.group) && (
        <Sweep table={table} shown={shown} focus={focus} onFocus={setFocus} />
      )}
      <Card
        title="Parameters and results"
        hint={table.columns.params.length ? "Only parameters that differ" : "No parameter differs"}
      >
        <RunTable
          table={table}
          ticked={ticked}
          onTick={tick}
          verb="Show"
          subjects={subjects}
          focus={focus}
          onFocus={setFocus}
          isDimmed={(row) => !inRanges(row)}
        />
      </Card>
    </>
  );
}

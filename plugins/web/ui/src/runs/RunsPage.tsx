import { ChartSpline, ChevronLeft, ChevronRight, Plus, X } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import { BUSY_POLL_MS, IDLE_POLL_MS, useQuery, useRights } from "../api/hooks";
import { isPending, STATUSES, type Table } from "../api/types";
import { href, listOf, useView } from "../app/address";
import { counted, shortId } from "../app/format";
import { Curves, type Subject } from "../compare/Curves";
import { distinctValues } from "../compare/dimensions";
import { subjectsOf } from "../compare/subjects";
import { Select } from "../parts/forms";
import { PageHeading } from "../parts/layout";
import { Empty, Loaded, Notice } from "../parts/states";
import { Actions, Exports } from "./actions";
import { RunTable, useTable } from "./RunTable";

const PAGE = 50;
// More ids would make the address longer than proxies accept.
const MOST_TICKED = 400;

function useTicked(ids: string[]) {
  const load = async () => (ids.length ? api.table({ ids, limit: ids.length }) : null);
  const { data } = useQuery(ids, load, {
    follows: (run) => ids.includes(run),
    pollMs: (table) => Boolean(table?.runs.some(isPending)) && BUSY_POLL_MS,
  });
  const listed = ids.join();
  return useMemo(
    () =>
      data ? subjectsOf(data, listOf(listed)).filter(({ run }) => listed.includes(run.id)) : [],
    [data, listed],
  );
}

/** Across flows nearly every parameter "varies", by being absent. Keep those that do on this page. */
function withTellingColumns(table: Table, sort?: string): Table {
  const having = (least: number) => (column: string) =>
    column === sort || distinctValues(table.runs, column) >= least;
  const { params, metrics } = table.columns;
  return {
    ...table,
    columns: { params: params.filter(having(2)), metrics: metrics.filter(having(1)) },
  };
}

export function RunsPage() {
  const [view, change] = useView();
  const { flow, status, group } = view;
  const page = Math.max(1, Number.parseInt(view.page ?? "", 10) || 1);
  const query = useTable({ flow, status, group, limit: PAGE, offset: (page - 1) * PAGE });
  const ticked = listOf(view.ids);
  const subjects = useTicked(ticked);
  const [focus, setFocus] = useState<string>();
  const [problem, setProblem] = useState("");
  const { mayChange } = useRights();

  function tick(ids: string[]) {
    setProblem(
      ids.length > MOST_TICKED ? `At most ${MOST_TICKED} runs can be ticked at once.` : "",
    );
    change({ ids: ids.slice(0, MOST_TICKED).join() });
  }

  function nothing() {
    if (flow || status || group || page > 1) {
      return (
        <Empty title="No runs match">
          <a href="/runs">Clear the filters</a> to see them all.
        </Empty>
      );
    }
    return (
      <Empty title="No runs yet">
        Start one with New run, or with <code>fluksio run FLOW</code> in your project's folder.
      </Empty>
    );
  }

  return (
    <>
      <PageHeading
        title="Runs"
        detail={query.data && <span class="muted">{counted(query.data.total, "run")}</span>}
      >
        <Exports filters={{ flow, status, group }} />
        {mayChange && (
          <a class="button primary" href={href("/runs/new", { flow })}>
            <Plus /> New run
          </a>
        )}
      </PageHeading>
      <div class="card">
        <Filters table={query.data} />
        <Loaded query={query}>
          {(table) =>
            table.runs.length ? (
              <>
                <RunTable
                  table={flow || group ? table : withTellingColumns(table, view.sort)}
                  ticked={ticked}
                  onTick={tick}
                  verb="Select"
                  subjects={subjects}
                  onFocus={setFocus}
                />
                {table.total > PAGE && <Pager page={page} total={table.total} />}
              </>
            ) : (
              nothing()
            )
          }
        </Loaded>
      </div>
      {subjects.length > 0 && (
        <Selection
          subjects={subjects}
          focus={focus}
          onFocus={setFocus}
          problem={problem}
          onProblem={setProblem}
        />
      )}
    </>
  );
}

function Filters({ table }: { table?: Table }) {
  const [{ flow = "", status = "", group = "" }, change] = useView();
  const overview =
    useQuery("overview", api.overview, { follows: () => true, pollMs: () => IDLE_POLL_MS }).data ??
    [];
  const sweeps = new Map(
    table?.runs.flatMap((run) =>
      run.group_id ? [[run.group_id, `${run.flow} ${shortId(run.group_id)}`]] : [],
    ),
  );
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

function Pager({ page, total }: { page: number; total: number }) {
  const [, change] = useView();
  const last = Math.ceil(total / PAGE);
  const turn = (to: number) => change({ page: to > 1 && to }, { replace: false });
  return (
    <nav class="toolbar pager" aria-label="Pages">
      <span class="muted end">
        Page {page.toLocaleString("en")} of {last.toLocaleString("en")}
      </span>
      <button type="button" disabled={page === 1} onClick={() => turn(page - 1)}>
        <ChevronLeft /> Previous
      </button>
      <button type="button" disabled={page === last} onClick={() => turn(page + 1)}>
        Next <ChevronRight />
      </button>
    </nav>
  );
}

interface SelectionProps {
  subjects: Subject[];
  focus?: string;
  onFocus: (id?: string) => void;
  problem: string;
  onProblem: (problem: string) => void;
}

/** Docked at the bottom, so that ticking never moves the rows. */
function Selection({ subjects, focus, onFocus, problem, onProblem }: SelectionProps) {
  const [{ ids, x, smooth, logx, logy }, change] = useView();
  return (
    <section class="card dock" aria-label="Selection">
      <header>
        <h2>{counted(subjects.length, "run")} selected</h2>
        <div class="row end">
          <Actions
            runs={subjects.map(({ run }) => run)}
            onProblem={onProblem}
            onDone={(_, { failed }) => change({ ids: failed.map(({ id }) => id).join() })}
          />
          <a class="button primary" href={href("/compare", { ids, x, smooth, logx, logy })}>
            <ChartSpline /> Compare
          </a>
          <button
            type="button"
            class="icon"
            title="Clear the selection"
            onClick={() => change({ ids: null })}
          >
            <X />
          </button>
        </div>
      </header>
      <Notice>{problem}</Notice>
      {subjects.length > 1 && (
        <div class="preview">
          <Curves subjects={subjects} focus={focus} onFocus={onFocus} />
        </div>
      )}
    </section>
  );
}

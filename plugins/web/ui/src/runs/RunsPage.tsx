import { ChevronLeft, ChevronRight, Plus } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { api, isAbsent } from "../api/client";
import { BUSY_POLL_MS, useQuery, useRights } from "../api/hooks";
import { isPending, type Table } from "../api/types";
import { href, listOf, useView } from "../app/address";
import { counted } from "../app/format";
import { distinctValues } from "../compare/dimensions";
import { subjectsOf } from "../compare/subjects";
import { PageHeading } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { equals, queries } from "../query/api";
import { FilterBar } from "../query/FilterBar";
import { Matching } from "../query/Matching";
import { Exports } from "./Exports";
import { Filters } from "./Filters";
import { RunTable, useTable } from "./RunTable";
import { Selection } from "./Selection";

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

/** The typed filter together with what the lists choose. */
function asOneFilter({ flow, status, group, where = "" }: Record<string, string | undefined>) {
  const chosen = Object.entries({ flow, status, group_id: group });
  const others = chosen.flatMap(([field, text]) => (text ? equals(field, text) : []));
  return others.length ? [...others, `(${where})`].join(" and ") : where;
}

export function RunsPage() {
  const [view, change] = useView();
  const { flow, status, group, where } = view;
  const page = Math.max(1, Number.parseInt(view.page ?? "", 10) || 1);
  const query = useTable({ flow, status, group, where, limit: PAGE, offset: (page - 1) * PAGE });
  const checked = useQuery(where, () => queries.assist(where ?? ""));
  const filtering = !isAbsent(checked.error);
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
    if (flow || status || group || where || page > 1) {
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
        <Exports filters={{ flow, status, group, where }} />
        {mayChange && (
          <a class="button primary" href={href("/runs/new", { flow })}>
            <Plus /> New run
          </a>
        )}
      </PageHeading>
      <div class="card">
        {filtering && (
          <FilterBar
            where={where ?? ""}
            onApply={(text) => change({ where: text, page: null }, { replace: false })}
          />
        )}
        <Filters table={query.data} />
        {where && query.data && (
          <Matching
            key={where}
            where={asOneFilter(view)}
            count={query.stale ? 0 : query.data.total}
          />
        )}
        {checked.data?.mistake && query.error ? (
          <Empty title="The filter has a mistake">It is marked above.</Empty>
        ) : (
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
        )}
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

import { ArrowDown, ArrowUp, StickyNote } from "lucide-preact";
import { useRef } from "preact/hooks";
import { api } from "../api/client";
import { BUSY_POLL_MS, IDLE_POLL_MS, useQuery } from "../api/hooks";
import { isPending, type Row, type Table } from "../api/types";
import { href, useView } from "../app/address";
import { bare, counted, duration, elapsedMs, exact, rounded, shortId } from "../app/format";
import { unique } from "../app/values";
import { Swatch } from "../charts/frame";
import { extent } from "../charts/scales";
import type { Subject } from "../compare/subjects";
import { Time } from "../parts/layout";
import { Status } from "../parts/Status";
import { Tags } from "../query/Tagging";

const MOST_TAGS = 3;
const MOST_COLUMNS = 60;
const wasPruned = (row: Row) =>
  row.status === "cancelled" && row.status_reason.startsWith("Pruned");

/** A page of runs that stays current, in the order that the address asks for. */
export function useTable(filters: Record<string, string | number | undefined>) {
  const [{ sort, order }] = useView();
  const query = { ...filters, sort, order, columns: MOST_COLUMNS };
  return useQuery(query, () => api.table(query), {
    follows: () => true,
    pollMs: (table) => (table.runs.some(isPending) ? BUSY_POLL_MS : IDLE_POLL_MS),
  });
}

interface RunTableProps {
  table: Table;
  ticked: string[];
  onTick: (ids: string[]) => void;
  /** What ticking does. */
  verb: string;
  subjects: Subject[];
  focus?: string;
  onFocus: (id?: string) => void;
  isDimmed?: (row: Row) => boolean;
}

export function RunTable({
  table,
  ticked,
  onTick,
  verb,
  subjects,
  focus,
  onFocus,
  isDimmed,
}: RunTableProps) {
  const { runs, columns } = table;
  const anchor = useRef("");
  const ids = runs.map((run) => run.id);
  const tickedHere = ids.filter((id) => ticked.includes(id)).length;
  const named = runs.some((run) => run.name || run.tags?.length || run.note);
  const colors = new Map(subjects.map(({ run, color }) => [run.id, color]));
  const spans = columns.metrics.map((column) =>
    extent([runs.map((row) => Number(row.values[column]))]),
  );

  function set(some: string[], on: boolean) {
    onTick(on ? unique([...ticked, ...some]) : ticked.filter((id) => !some.includes(id)));
  }

  function tick(id: string, asRange: boolean) {
    const to = ids.indexOf(id);
    const from = asRange && ids.includes(anchor.current) ? ids.indexOf(anchor.current) : to;
    anchor.current = id;
    set(ids.slice(Math.min(from, to), Math.max(from, to) + 1), !ticked.includes(id));
  }

  return (
    <div class="scroll">
      <table class="runs" aria-label="Runs">
        <thead>
          <tr>
            <th class="tick">
              <input
                type="checkbox"
                aria-label={`${verb} all`}
                checked={tickedHere === ids.length}
                indeterminate={tickedHere > 0 && tickedHere < ids.length}
                onClick={() => set(ids, tickedHere < ids.length)}
              />
            </th>
            <th>Run</th>
            {named && <th>Name</th>}
            <Sorter column="status" title="Status" />
            <Sorter column="flow" title="Flow" />
            {columns.params.map((column) => (
              <Sorter key={column} column={column} title={bare(column)} kind="param" />
            ))}
            {columns.metrics.map((column) => (
              <Sorter key={column} column={column} title={bare(column)} kind="metric" />
            ))}
            <Sorter column="duration_ms" title="Duration" kind="number" />
            <Sorter column="created_at" title="Created" />
            <th>Sweep</th>
          </tr>
        </thead>
        <tbody onPointerLeave={() => onFocus()}>
          {runs.map((row) => (
            <tr
              key={row.id}
              class={`${row.id === focus ? "focused" : ""} ${isDimmed?.(row) ? "outside" : ""}`}
              onPointerEnter={() => onFocus(row.id)}
            >
              <td class="tick">
                <input
                  type="checkbox"
                  aria-label={`${verb} ${shortId(row.id)}`}
                  checked={ticked.includes(row.id)}
                  onClick={(event) => tick(row.id, event.shiftKey)}
                />
              </td>
              <td>
                <Swatch color={colors.get(row.id)} />
                <a class="id" href={`/runs/${row.id}`}>
                  {shortId(row.id)}
                </a>
              </td>
              {named && <Named run={row} />}
              <td>
                <Status status={row.status} reason={row.status_reason} />{" "}
                {wasPruned(row) && <span class="tag">pruned</span>}
              </td>
              <td>
                {row.flow} {row.draft && <span class="tag">draft</span>}
              </td>
              {columns.params.map((column) => (
                <td key={column} class="param" title={exact(row.values[column])}>
                  {exact(row.values[column])}
                </td>
              ))}
              {columns.metrics.map((column, index) => (
                <td key={column} class="metric" title={exact(row.values[column])}>
                  {rounded(row.values[column])}
                  <Gauge value={Number(row.values[column])} span={spans[index]} />
                </td>
              ))}
              <td class="number muted">{row.started_at && duration(elapsedMs(row))}</td>
              <td class="muted">
                <Time moment={row.created_at} />
              </td>
              <td>
                {row.group_id && (
                  <a
                    class="tag id"
                    href={href("/runs", { group: row.group_id })}
                    aria-label={`Sweep ${shortId(row.group_id)}`}
                  >
                    {shortId(row.group_id)}
                  </a>
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {table.left_out > 0 && (
        <p class="muted padded">
          {counted(table.left_out, "more column")} left out. Filters, exports and each run's page
          have them all.
        </p>
      )}
    </div>
  );
}

function Named({ run: { name, tags = [], note } }: { run: Row }) {
  return (
    <td>
      <div class="named">
        {name && (
          <span class="clip" title={name}>
            {name}
          </span>
        )}
        <Tags tags={tags.slice(0, MOST_TAGS)} />
        {tags.length > MOST_TAGS && (
          <span class="tag" title={tags.slice(MOST_TAGS).join(", ")}>
            +{tags.length - MOST_TAGS}
          </span>
        )}
        {note && (
          <span class="note" role="img" aria-label={`Note: ${note}`} title={note}>
            <StickyNote />
          </span>
        )}
      </div>
    </td>
  );
}

/** Where a result lies among those on screen. */
function Gauge({ value, span: [low = 0, high = 1] = [] }: { value: number; span?: number[] }) {
  if (!Number.isFinite(value)) return <span class="gauge blank" />;
  return (
    <span class="gauge" style={{ "--share": `${8 + (92 * (value - low)) / (high - low)}%` }} />
  );
}

function Sorter({ column, title, kind }: { column: string; title: string; kind?: string }) {
  const [{ sort = "created_at", order = "desc" }, change] = useView();
  const [active, falling] = [sort === column, order === "desc"];
  const direction = falling ? "descending" : "ascending";
  return (
    <th class={kind} aria-sort={active ? direction : undefined}>
      <button
        type="button"
        onClick={() =>
          change({ sort: column, order: active && falling ? "asc" : "desc", page: null })
        }
      >
        {title}
        {active && (falling ? <ArrowDown /> : <ArrowUp />)}
      </button>
    </th>
  );
}

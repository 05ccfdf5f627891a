/** A run's nodes: their graph, and a timeline whose rows open to logs and tracebacks. */
import { ChevronRight } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { api } from "../api/client";
import { useQuery } from "../api/hooks";
import type { NodeRecord, RunDetail } from "../api/types";
import { listOf, useView } from "../app/address";
import { bare, duration, elapsedMs, shortId } from "../app/format";
import { Card } from "../parts/layout";
import { Status } from "../parts/Status";
import { Loaded } from "../parts/states";
import { FlowGraph } from "./FlowGraph";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's escape codes
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
/** A progress bar draws its line again after each carriage return. */
const OVERWRITTEN = /(^|\n)[^\n]*\r(?=[^\r\n])/g;
const NEAR_THE_END = 24;
const MOST_DRAWN = 300;

export function Nodes({ run }: { run: RunDetail }) {
  const [view, change] = useView();
  // The digest of a draft is settled only when its run starts.
  const graph = useQuery([run.id, run.started_at], () => api.graph(run.id));
  const records = new Map(run.nodes.map((record) => [bare(record.node), record]));
  const telling = [...records]
    .filter(([, record]) => record.error || record.logs)
    .map(([id]) => id);
  const flipped = listOf(view.nodes);
  const isOpen = (id: string) => telling.includes(id) !== flipped.includes(id);
  const flip = (id: string) =>
    change({
      nodes: (flipped.includes(id)
        ? flipped.filter((other) => other !== id)
        : [...flipped, id]
      ).join(),
    });

  function reveal(id: string) {
    if (!isOpen(id)) flip(id);
    document.getElementById(`node-${id}`)?.focus();
  }

  const startOf = (record: NodeRecord) =>
    Date.parse(record.started_at ?? "") - Date.parse(run.started_at ?? "") || 0;
  const total = Math.max(
    1,
    elapsedMs(run),
    ...run.nodes.map((record) => startOf(record) + elapsedMs(record)),
  );
  const percent = (ms: number) => `${(100 * ms) / total}%`;
  return (
    <Card title="Nodes">
      <Loaded query={graph}>
        {(data) =>
          data.nodes.length > MOST_DRAWN ? (
            <p class="muted padded">
              The <a href={`/flows/${run.flow}`}>canvas</a> draws a flow of this size.
            </p>
          ) : (
            <FlowGraph graph={data} records={records} onChoose={reveal} />
          )
        }
      </Loaded>
      <ul class="timeline" aria-label="Timeline">
        {[...records].map(([id, record]) => (
          <li key={id}>
            <button
              type="button"
              id={`node-${id}`}
              aria-expanded={isOpen(id)}
              onClick={() => flip(id)}
            >
              <ChevronRight />
              <b class="clip">{id}</b>
              <Status status={record.status} />
              <span class="track">
                {record.started_at && (
                  <span
                    class={record.status}
                    style={{ left: percent(startOf(record)), width: percent(elapsedMs(record)) }}
                  />
                )}
              </span>
              <span class="number muted">{duration(elapsedMs(record))}</span>
            </button>
            <Provenance record={record} />
            {isOpen(id) && (
              <div class="stack">
                {record.logs && <Output label={`Logs of ${id}`} text={record.logs} />}
                {record.error && (
                  <Output label={`Traceback of ${id}`} text={record.error} tone="error" />
                )}
                {!record.logs && !record.error && (
                  <p class="muted">This node has printed nothing.</p>
                )}
              </div>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Provenance({ record }: { record: NodeRecord }) {
  const { cached_from, cache_miss, worker, remarks = [] } = record;
  return (
    <p class="muted">
      {remarks.map((remark) => `${remark} `)}
      {cached_from && (
        <>
          Restored from run <a href={`/runs/${cached_from}`}>{shortId(cached_from)}</a>.{" "}
        </>
      )}
      {cache_miss && `Missed the cache: ${cache_miss}. `}
      {worker && worker !== "local" && `On worker ${worker}.`}
    </p>
  );
}

/** Text that keeps to its end as it grows, unless the reader has scrolled up. */
export function Output({ label, text, tone }: { label: string; text: string; tone?: string }) {
  const box = useRef<HTMLElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current && text) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text]);
  function onScroll({
    currentTarget: { scrollHeight, scrollTop, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }) {
    following.current = scrollHeight - scrollTop - clientHeight < NEAR_THE_END;
  }
  return (
    <section
      ref={box}
      class={`output ${tone ?? ""}`}
      aria-label={label}
      tabIndex={0}
      onScroll={onScroll}
    >
      <pre>{text.replace(TERMINAL_CODES, "").replace(OVERWRITTEN, "$1")}</pre>
    </section>
  );
}

/** What the nodes of a run used of their machines, on the run's own clock. */
import { ZoomOut } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { BUSY_POLL_MS, useQuery } from "../api/hooks";
import type { RunDetail } from "../api/types";
import { bare, fileSize } from "../app/format";
import { Swatch } from "../charts/frame";
import { LineChart } from "../charts/LineChart";
import { colorOf, type Range } from "../charts/scales";
import { Card } from "../parts/layout";
import { type Measure, type NodeUsage, usageOf } from "./api";
import "./usage.css";

const MIB = 2 ** 20;
const load = (unit: string) => ({ unit, scale: 1, say: (peak: number) => `${Math.round(peak)}%` });
const MEMORY = { unit: "MiB", scale: MIB, say: fileSize };
const CHARTS = [
  { measure: "cpu" as Measure, title: "CPU", ...load("% of a core") },
  { measure: "memory" as Measure, title: "Memory", ...MEMORY },
  { measure: "gpu" as Measure, title: "GPU", ...load("%") },
  { measure: "gpu_memory" as Measure, title: "GPU memory", ...MEMORY },
];

function chartsOf(run: RunDetail, nodes: NodeUsage[]) {
  const startOf = (name: string) => {
    const record = run.nodes.find(({ node }) => node === name);
    return (Date.parse(record?.started_at ?? "") - Date.parse(run.started_at ?? "")) / 1000 || 0;
  };
  // In the order in which they started, so that a later node takes no other's colour.
  const ordered = nodes.toSorted((a, b) => startOf(a.node) - startOf(b.node));
  return CHARTS.map(({ measure, scale, ...chart }) => {
    const lines = ordered.map((used, index) => {
      const known = used[measure].flatMap((value, at) => (value === null ? [] : { value, at }));
      const start = startOf(used.node);
      return {
        id: used.node,
        label: bare(used.node),
        color: colorOf(index),
        xs: known.map(({ at }) => start + (used.seconds[at] ?? 0)),
        ys: known.map(({ value }) => value / scale),
      };
    });
    const peak = Math.max(...lines.map(({ ys }) => Math.max(...ys))) * scale;
    return { ...chart, peak, lines: lines.filter(({ xs }) => xs.length) };
  }).filter(({ lines }) => lines.length);
}

export function Usage({ run }: { run: RunDetail }) {
  const { data, stale } = useQuery(run.id, () => usageOf(run.id), {
    revision: run.status,
    pollMs: () => run.status === "running" && BUSY_POLL_MS,
  });
  const [zoom, setZoom] = useState<Range>();
  const charts = useMemo(() => chartsOf(run, data ?? []), [run, data]);
  if (stale || !charts[0]) return null;
  const reset = zoom && (
    <button type="button" class="icon" title="Reset zoom" onClick={() => setZoom(undefined)}>
      <ZoomOut />
    </button>
  );
  return (
    <Card title="Usage" hint="by seconds since the run started" tools={reset}>
      <div class="charts usage">
        {charts.map(({ title, unit, say, peak, lines }) => (
          <figure key={title} aria-label={title}>
            <div class="row">
              <h3>{title}</h3>
              <span class="tag">peak {say(peak)}</span>
              <small class="muted end">{unit}</small>
            </div>
            <LineChart title={title} xLabel="seconds" lines={lines} zoom={zoom} onZoom={setZoom} />
          </figure>
        ))}
      </div>
      <ul class="legend" aria-label="Sampled nodes">
        {charts[0].lines.map(({ id, label, color }) => (
          <li key={id}>
            <Swatch color={color} />
            <span class="clip muted">{label}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}

/** The curves of one run or of many, with their settings in the address. */

import { Maximize2, Minimize2, ZoomOut } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import { isPending } from "../api/types";
import { rangeOf, useView } from "../app/address";
import { bare, counted, rounded } from "../app/format";
import { unique } from "../app/values";
import { Swatch } from "../charts/frame";
import { LineChart } from "../charts/LineChart";
import { smoothed } from "../charts/lines";
import { Select, Toggle } from "../parts/forms";
import { Loaded, Notice } from "../parts/states";
import { type Subject, useRunQuery } from "./subjects";

export const MOST_RUNS = 50;
const FIRST_CHARTS = 12;
export const POINTS = 1500;

interface CurvesProps {
  subjects: Subject[];
  focus?: string;
  onFocus?: (id?: string) => void;
}

const queuedLast = (a: Subject, b: Subject) =>
  Number(a.run.status === "queued") - Number(b.run.status === "queued");

export function Curves({ subjects: all, focus, onFocus }: CurvesProps) {
  const subjects = useMemo(() => all.toSorted(queuedLast).slice(0, MOST_RUNS), [all]);
  const [view] = useView();
  const [limit, setLimit] = useState(FIRST_CHARTS);
  // Bare names let the runs of different flows share a chart.
  const names = useRunQuery(subjects, "names", async (ids) =>
    unique((await api.metricNames(ids)).map(bare)),
  );

  function charts(metrics: string[]) {
    const wanted = metrics.filter((name) => name !== view.x && name.includes(view.find ?? ""));
    return (
      <>
        <Controls metrics={metrics} />
        <div class="charts">
          {wanted.slice(0, limit).map((metric) => (
            <MetricChart key={metric} metric={metric} subjects={subjects} focus={focus} />
          ))}
        </div>
        {!wanted.length && (
          <p class="muted padded">No other metric matches. Change the filter or the X axis.</p>
        )}
        {wanted.length > limit && (
          <button type="button" class="more" onClick={() => setLimit(limit + FIRST_CHARTS)}>
            Show more of {counted(wanted.length, "metric")}
          </button>
        )}
        {all.length > 1 && (
          <ul class="legend" aria-label="Legend">
            {subjects.map(({ run, label, color }) => (
              <li
                key={run.id}
                onPointerEnter={() => onFocus?.(run.id)}
                onPointerLeave={() => onFocus?.()}
              >
                <Swatch color={color} />
                <a class="clip" href={`/runs/${run.id}`}>
                  {label}
                </a>
              </li>
            ))}
            {all.length > MOST_RUNS && (
              <li>
                Only {MOST_RUNS} of {all.length} runs are drawn.
              </li>
            )}
          </ul>
        )}
      </>
    );
  }

  const none = subjects.some(({ run }) => isPending(run))
    ? "No points yet. Curves appear here as they are produced."
    : "No curves were recorded. A node records one by yielding numbers on a streaming port.";
  return (
    <Loaded query={names}>
      {(metrics) => (metrics.length ? charts(metrics) : <p class="muted padded">{none}</p>)}
    </Loaded>
  );
}

const smoothingOf = (text?: string) => Math.min(0.99, Math.max(0, Number(text) || 0));

function Controls({ metrics }: { metrics: string[] }) {
  const [view, change] = useView();
  const smoothing = smoothingOf(view.smooth);
  function setX(x: string) {
    const zooms = Object.keys(view).filter((name) => name.startsWith("zoom."));
    change({ x: x !== "step" && x, ...Object.fromEntries(zooms.map((name) => [name, null])) });
  }
  return (
    <div class="toolbar">
      <Select
        label="X axis"
        value={view.x ?? "step"}
        options={["step", ["time", "elapsed time"], ...(metrics[1] ? metrics : [])]}
        onChoose={setX}
      />
      <label class="toggle">
        Smoothing
        <input
          type="range"
          min={0}
          max={0.99}
          step={0.01}
          value={smoothing}
          onInput={(event) => change({ smooth: event.currentTarget.valueAsNumber })}
        />
        <span class="number">{smoothing.toFixed(2)}</span>
      </label>
      <Toggle label="Log X" on={Boolean(view.logx)} onToggle={(on) => change({ logx: on && 1 })} />
      <Toggle label="Log Y" on={Boolean(view.logy)} onToggle={(on) => change({ logy: on && 1 })} />
      {(metrics.length > 2 || view.find) && (
        <input
          type="search"
          class="end"
          aria-label="Filter metrics"
          placeholder="Filter metrics"
          value={view.find ?? ""}
          onInput={(event) => change({ find: event.currentTarget.value })}
        />
      )}
    </div>
  );
}

function MetricChart({ metric, subjects, focus }: CurvesProps & { metric: string }) {
  const [view, change] = useView();
  const [x, zoom, weight] = [
    view.x ?? "step",
    rangeOf(view[`zoom.${metric}`]),
    smoothingOf(view.smooth),
  ];
  const query = useRunQuery(subjects, [metric, x, zoom], (ids) =>
    api.curves({ ids, metric, x, points: POINTS, from: zoom?.[0], to: zoom?.[1] }),
  );
  const curves = query.data;
  const lines = useMemo(
    () =>
      subjects.flatMap(({ run, label, color }) => {
        const curve = curves?.find((candidate) => candidate.run === run.id);
        if (!curve?.xs.length) return [];
        return smoothed(
          { id: run.id, label, color, xs: curve.xs.map(Number), ys: curve.ys.map(Number) },
          weight,
        );
      }),
    [curves, subjects, weight],
  );
  const notes = unique(curves?.flatMap((curve) => curve.note || []));
  const points = curves?.reduce((sum, curve) => sum + curve.count, 0) ?? 0;
  const last = subjects.length === 1 && !zoom ? curves?.[0]?.ys.at(-1) : undefined;
  const wide = view.wide === metric;
  const xLabel = x === "time" ? "seconds" : x;
  const setZoom = (range?: number[]) => change({ [`zoom.${metric}`]: range?.join(",") });

  return (
    <figure class={wide ? "wide" : ""} aria-label={metric} aria-busy={query.stale}>
      <div class="row">
        <h3 class="clip">{metric}</h3>
        {last !== undefined && (
          <span class="tag" title="The last value">
            {rounded(last)}
          </span>
        )}
        <small class="muted end">
          {points > 0 && `${counted(points, "point")} by ${xLabel}`}
          {curves?.some((curve) => curve.reduced) && ", reduced"}
        </small>
        {zoom && (
          <button type="button" class="icon" title="Reset zoom" onClick={() => setZoom()}>
            <ZoomOut />
          </button>
        )}
        <button
          type="button"
          class="icon"
          title={wide ? "Shrink" : "Enlarge"}
          onClick={() => change({ wide: !wide && metric })}
        >
          {wide ? <Minimize2 /> : <Maximize2 />}
        </button>
      </div>
      {notes.map((note) => (
        <Notice key={note} tone="info">
          {note}
        </Notice>
      ))}
      <Loaded query={query}>
        {() =>
          lines.length || zoom ? (
            <LineChart
              title={metric}
              xLabel={xLabel}
              lines={lines}
              logX={Boolean(view.logx)}
              logY={Boolean(view.logy)}
              focus={focus}
              zoom={zoom}
              onZoom={setZoom}
            />
          ) : (
            !notes.length && (
              <p class="muted padded">No points against {xLabel}. Try another X axis.</p>
            )
          )
        }
      </Loaded>
    </figure>
  );
}

/** The chart widget: of live messages, of the page's runs, or pinned to runs of its own. */
import { useMemo, useState } from "preact/hooks";
import { useQuery } from "../api/hooks";
import { isPending } from "../api/types";
import { counted, shortId } from "../app/format";
import { Swatch } from "../charts/frame";
import { LineChart } from "../charts/LineChart";
import type { Range } from "../charts/scales";
import { MOST_RUNS } from "../compare/Curves";
import { type Subject, useRunQuery } from "../compare/subjects";
import { Loaded, Notice } from "../parts/states";
import { dashboards, type Pin, type Series, type Widget } from "./api";
import { flowOf, isPinned, messageOf, seriesOf, titleOf } from "./bindings";
import { type Drawing, drawLive, drawRuns } from "./drawings";
import { lackOf, pace, subjectsFor, useLive, useSources } from "./sources";

export const DEFAULT_LATEST = 3;

interface PartProps {
  widget: Widget;
  series: Series[];
}

export function Chart({ widget }: { widget: Widget }) {
  const sources = useSources();
  if (isPinned(widget)) return <Pinned widget={widget} pin={widget.config.runs} />;
  const series = seriesOf(widget);
  if (!series.length) return <p class="lack">Choose a message.</p>;
  // Steps and the time of day share no axis.
  const live = series.filter(({ message }) => sources.isLive(message));
  const recorded = series.filter((line) => !live.includes(line));
  const flows = recorded.map(({ message }) => flowOf(message));
  return (
    <>
      {live.length > 0 && <Live widget={widget} series={live} />}
      {recorded[0] && (
        <Recorded
          widget={widget}
          series={recorded}
          subjects={sources.subjects.filter(({ run }) => flows.includes(run.flow))}
          lack={lackOf(recorded[0].message, sources).replace("value", "curve")}
        />
      )}
    </>
  );
}

function Live({ widget, series }: PartProps) {
  const sources = useSources();
  const [zoom, onZoom] = useState<Range>();
  const revision = useLive(
    sources.live,
    series.map(({ message }) => messageOf(message)),
  );
  const drawing = useMemo(() => drawLive(series, sources.live), [JSON.stringify(series), revision]);
  const lack = lackOf(series[0]?.message ?? "", sources).replace("value", "numbers");
  return <Plot {...{ widget, drawing, lack, zoom, onZoom }} />;
}

function Recorded(props: PartProps & { subjects: Subject[]; lack: string }) {
  const { widget, series, subjects, lack } = props;
  const [zoom, onZoom] = useState<Range>();
  const matches = ({ message }: Series, { run }: Subject) =>
    isPinned(widget) || run.flow === flowOf(message);
  const query = useRunQuery(subjects, [series, zoom], () =>
    drawRuns(series, subjects, matches, zoom),
  );
  return (
    <Loaded query={query}>
      {(drawing) => <Plot {...{ widget, drawing, lack, zoom, onZoom }} />}
    </Loaded>
  );
}

export function describePin({ flow, latest = DEFAULT_LATEST, group, ids = [] }: Pin): string {
  if (flow) return `${latest === 1 ? "Latest run" : `Latest ${latest} runs`} of ${flow}`;
  return group ? `Sweep ${shortId(group)}` : counted(ids.length, "chosen run");
}

async function pinnedRuns({ flow, group, latest, ids = [] }: Partial<Pin>) {
  if (!flow && !group) {
    const subjects = await subjectsFor(ids);
    const gone = subjects.length && ids.length - subjects.length;
    return { subjects, note: gone ? `${counted(gone, "run")} cannot be found.` : "" };
  }
  const limit = latest ?? (flow ? DEFAULT_LATEST : MOST_RUNS + 1);
  const runs = await dashboards.startedRuns({ flow, group, limit });
  const note = runs.length > MOST_RUNS ? `Only the newest ${MOST_RUNS} runs are drawn.` : "";
  return { subjects: await subjectsFor(runs.map((run) => run.id)), note };
}

function Pinned({ widget, pin }: { widget: Widget; pin?: Pin }) {
  const query = useQuery(pin, () => pinnedRuns(pin ?? {}), {
    follows: () => true,
    pollMs: ({ subjects }) => pace(subjects),
  });
  if (!pin?.metric) return <p class="lack">Choose a metric.</p>;
  const { metric, ids, group } = pin;

  function lack(subjects: Subject[]) {
    if (!subjects.length && group) return "No run of this sweep has started, or none is left.";
    if (!subjects.length) return ids ? "These runs cannot be found." : "No run has started yet.";
    const pending = subjects.some(({ run }) => isPending(run));
    return pending ? "No curve yet." : `These runs recorded no curve ${metric}.`;
  }
  return (
    <Loaded query={query}>
      {({ subjects, note }) => (
        <>
          <Notice tone="info">{note}</Notice>
          <Recorded
            {...{ widget, subjects }}
            series={[{ message: metric }]}
            lack={lack(subjects)}
          />
        </>
      )}
    </Loaded>
  );
}

interface PlotProps {
  widget: Widget;
  drawing: Drawing;
  lack: string;
  zoom?: Range;
  onZoom: (zoom?: Range) => void;
}

function Plot({ widget, drawing: { lines, notes, xLabel }, lack, zoom, onZoom }: PlotProps) {
  const [focus, setFocus] = useState<string>();
  const title = titleOf(widget);
  const named = lines.length > 1 || lines.some(({ label }) => label !== title);
  return (
    <>
      {notes.map((note) => (
        <Notice key={note} tone="info">
          {note}
        </Notice>
      ))}
      {lines.length || zoom ? (
        <LineChart
          {...{ title, xLabel, lines, focus, zoom, onZoom }}
          clock={xLabel === "time"}
          logY={widget.config.log_y}
        />
      ) : (
        !notes.length && <p class="lack">{lack}</p>
      )}
      {(named || zoom) && (
        <ul class="legend" aria-label="Legend" tabIndex={lines.length > 3 ? 0 : undefined}>
          {lines.map(({ id, label, color }) => (
            <li
              key={id}
              onPointerEnter={() => setFocus(id)}
              onPointerLeave={() => setFocus(undefined)}
            >
              <Swatch color={color} />
              <span class="clip">{label}</span>
            </li>
          ))}
          {zoom && (
            <li class="end">
              <button type="button" onClick={() => onZoom()}>
                Reset zoom
              </button>
            </li>
          )}
        </ul>
      )}
    </>
  );
}

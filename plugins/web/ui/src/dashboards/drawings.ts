/** The lines of a chart, from runs or from live messages. */
import { api } from "../api/client";
import { isPending } from "../api/types";
import { bare, counted } from "../app/format";
import { unique } from "../app/values";
import type { Line } from "../charts/lines";
import { colorOf, type Range } from "../charts/scales";
import { POINTS } from "../compare/Curves";
import type { Subject } from "../compare/subjects";
import { dashboards, type Series } from "./api";
import { flowOf, isBinding, linesIn, messageOf, numbersIn, valueAt } from "./bindings";
import type { LiveValues } from "./liveValues";

/** A record can hold any number of numbers. */
const MOST_CURVES = 12;

export interface Drawing {
  lines: Line[];
  notes: string[];
  xLabel: string;
}

interface Stroke {
  subject?: Subject;
  name: string;
  xs: number[];
  ys: number[];
}

/** With its flow, if another flow's message of that name is drawn too. */
function labelOf({ label, message }: Series, all: Series[]) {
  const twin = all.some(
    (other) => other.message !== message && bare(other.message) === bare(message),
  );
  return label || (twin ? message : bare(message));
}

const tooMany = (series: Series, count: number) =>
  `Only ${MOST_CURVES} of the ${count} numbers in ${series.message} are drawn. Name one by its path.`;

/** One curve of many runs takes the runs' names and colours. Otherwise each line has its own. */
function linesOf(strokes: Stroke[], manyRuns: boolean): Line[] {
  const byRun = manyRuns && unique(strokes.map(({ name }) => name)).length === 1;
  return strokes.map(({ subject, name, xs, ys }, index) => ({
    id: String(index),
    label: [manyRuns && subject?.label, !byRun && name].filter(Boolean).join(" · "),
    color: (byRun && subject?.color) || colorOf(index),
    xs,
    ys,
  }));
}

/** `matches` says whether a series concerns a run. */
export async function drawRuns(
  all: Series[],
  subjects: Subject[],
  matches: (series: Series, subject: Subject) => boolean,
  zoom?: Range,
): Promise<Drawing> {
  const idsOf = (some: Subject[]) => some.map(({ run }) => run.id);
  const recorded = subjects.length ? await api.metricNames(idsOf(subjects)) : [];
  const notes: string[] = [];
  const explained = new Set<string>();
  let xLabel = "step";

  async function curves(metric: string, name: string, own: Subject[]): Promise<Stroke[]> {
    const query = { ids: idsOf(own), metric, points: POINTS, from: zoom?.[0], to: zoom?.[1] };
    return (await api.curves(query)).flatMap(({ run, xs, ys, note }) => {
      if (note) notes.push(note);
      if (note) explained.add(run);
      const subject = own.find((candidate) => candidate.run.id === run);
      return xs.length ? { subject, name, xs: xs.map(Number), ys: ys.map(Number) } : [];
    });
  }

  /** A value of the dtype `series` brings its own lines. */
  async function given(series: Series, own: Subject[]): Promise<Stroke[]> {
    const names = fullNames(series, own).filter(isBinding);
    const values = await dashboards.runValues(idsOf(own), names);
    return own.flatMap((subject) =>
      (linesIn(Object.values(values[subject.run.id] ?? {})[0]?.value) ?? []).map((line) => {
        xLabel = "x";
        return { ...line, subject, name: line.label || labelOf(series, all) };
      }),
    );
  }

  async function strokesOf(series: Series): Promise<Stroke[]> {
    const own = subjects.filter((subject) => matches(series, subject));
    const paths = unique(
      fullNames(series, own).flatMap((name) =>
        recorded.flatMap((full) =>
          `${full}.`.startsWith(`${name}.`) ? full.slice(name.length) : [],
        ),
      ),
    );
    if (!own.length || !paths.length) return given(series, own);
    if (paths.length > MOST_CURVES) notes.push(tooMany(series, paths.length));
    const drawn = paths
      .slice(0, MOST_CURVES)
      .map((path) => curves(series.message + path, labelOf(series, all) + path, own));
    const strokes = (await Promise.all(drawn)).flat();
    const lacking = own.filter(
      (s) => !isPending(s.run) && !explained.has(s.run.id) && !strokes.some((k) => k.subject === s),
    );
    if (lacking.length && !zoom)
      notes.push(`${counted(lacking.length, "run")} had no curve ${series.message}.`);
    return strokes;
  }

  const strokes = (await Promise.all(all.map(strokesOf))).flat();
  const manyRuns = all.some((series) => subjects.filter((s) => matches(series, s)).length > 1);
  return { lines: linesOf(strokes, manyRuns), notes: unique(notes), xLabel };
}

/** A pinned chart may name its metric without the flow. */
const fullNames = ({ message }: Series, own: Subject[]) =>
  unique(
    own.map(({ run }) =>
      flowOf(message) === run.flow && isBinding(message) ? message : `${run.flow}.${message}`,
    ),
  );

export function drawLive(all: Series[], live: LiveValues): Drawing {
  const notes: string[] = [];
  let xLabel = "time";

  function strokesOf(series: Series): Stroke[] {
    const points = live.history(messageOf(series.message));
    const given = linesIn(valueAt(series.message, points.at(-1)?.value));
    if (given) {
      xLabel = "x";
      return given.map((line) => ({ ...line, name: line.label || labelOf(series, all) }));
    }
    const strokes = new Map<string, Stroke>();
    // An input's initial value has no time.
    for (const { ts, value } of points.filter((point) => point.ts)) {
      for (const [path, number] of numbersIn(valueAt(series.message, value))) {
        const stroke = strokes.get(path) ?? { name: labelOf(series, all) + path, xs: [], ys: [] };
        stroke.xs.push(ts);
        stroke.ys.push(number);
        strokes.set(path, stroke);
      }
    }
    if (strokes.size > MOST_CURVES) notes.push(tooMany(series, strokes.size));
    return [...strokes.values()].slice(0, MOST_CURVES);
  }

  const lines = linesOf(all.flatMap(strokesOf), false);
  return { lines, notes, xLabel };
}

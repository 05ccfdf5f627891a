/** Where a page's widgets get their values: chosen runs, or live state and the newest runs. */
import { createContext } from "preact";
import { useContext, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import { BUSY_POLL_MS, IDLE_POLL_MS, useQuery } from "../api/hooks";
import { isPending, type Run, type Value } from "../api/types";
import { shortId } from "../app/format";
import { unique } from "../app/values";
import { colorOf } from "../charts/scales";
import { MOST_RUNS } from "../compare/Curves";
import { type Subject, subjectsOf } from "../compare/subjects";
import type { RunValues } from "../flows/types";
import { isJson, isNumeric } from "../submit/fields";
import { type Bindable, dashboards, type Widget } from "./api";
import { bindingOf, flowOf, isBinding, messageOf, seriesOf, valueAt } from "./bindings";
import { LiveValues } from "./liveValues";

const NOT_SHOWN = "This value is not shown: it is too large, or its flow uses secrets.";

interface Sources {
  /** Whether the page was opened against runs. */
  chosen: boolean;
  messages: Bindable[];
  subjects: Subject[];
  /** Of the first run of each flow. */
  values: RunValues;
  /** What those runs emit while they go on, of which the engine stores only numbers and images. */
  emitted: LiveValues;
  live: LiveValues;
  /** The JSON messages that inputs offer for editing, with their whole floats kept. */
  editable: LiveValues;
  isLive: (name: string) => boolean;
}

export const SourcesContext = createContext(undefined as unknown as Sources);
export const useSources = () => useContext(SourcesContext);

export const pace = (subjects: Subject[]) =>
  subjects.some(({ run }) => isPending(run)) ? BUSY_POLL_MS : IDLE_POLL_MS;

/** Those of some runs that still exist, in the order given, named by what sets them apart. */
export async function subjectsFor(ids: string[]): Promise<Subject[]> {
  if (!ids.length) return [];
  const subjects = subjectsOf(await api.table({ ids: ids.slice(0, MOST_RUNS) }));
  const place = ({ run }: Subject) => ids.findIndex((id) => run.id.startsWith(id));
  return subjects.sort((a, b) => place(a) - place(b));
}

async function newestOf(flows: string[]): Promise<Subject[]> {
  const found = await Promise.all(flows.map((flow) => dashboards.startedRuns({ flow })));
  return found.flat().map((run) => ({ run, label: shortId(run.id), color: colorOf(0) }));
}

const firstOf = (subjects: Subject[], name: string) =>
  subjects.find(({ run }) => run.flow === flowOf(name))?.run;

async function withValues(subjects: Subject[], names: string[], images: string[]) {
  const firsts = unique(names.flatMap((name) => firstOf(subjects, name)?.id ?? []));
  const byRun = await dashboards.runValues(firsts, names);
  const values: RunValues = Object.assign({}, ...Object.values(byRun));
  for (const name of images) {
    const run = !values[name] && firstOf(subjects, name);
    const value = run && (await dashboards.emittedImage(run.id, name));
    if (value) values[name] = { value };
  }
  return { subjects, values };
}

/** Numbers are read with the rest of a run, and so cannot flood the page. */
function useEmitted(subjects: Subject[], names: string[], messages: Bindable[]): LiveValues {
  const numbers = messages.flatMap(({ name, dtype }) => (isNumeric(dtype) ? name : []));
  const going = unique(names.map(messageOf)).flatMap((name) => {
    const run = firstOf(subjects, name);
    return run && isPending(run) && !numbers.includes(name) ? { name, run: run.id } : [];
  });
  const [wanted, runs] = [going.map(({ name }) => name), unique(going.map(({ run }) => run))];
  const emitted = useMemo(() => new LiveValues(), [runs.join()]);
  useLayoutEffect(() => emitted.follow(wanted, [], runs), [emitted, wanted.join()]);
  return emitted;
}

/** `sources` is there once it is known what is live and which runs are shown. */
export function useSourcesOf(widgets: Widget[], ids: string[]) {
  const chosen = ids.length > 0;
  const bindable = useQuery("bindable", dashboards.bindable, { pollMs: () => IDLE_POLL_MS });
  const messages = bindable.data;
  const liveFlows = new Set(chosen ? [] : messages?.flatMap((m) => (m.live ? m.flow : [])));
  const isLive = (name: string) => liveFlows.has(flowOf(name));

  const single = unique(widgets.map(bindingOf).filter(isBinding));
  const charted = widgets.flatMap(seriesOf).map(({ message }) => message);
  const names = single.filter((name) => !isLive(name));
  const flows = unique([...single, ...charted].filter((name) => !isLive(name)).map(flowOf));
  const images = names.filter((name) =>
    messages?.some((m) => m.name === name && m.dtype === "image"),
  );
  const shown = useQuery(
    messages && [ids, flows, names],
    async () =>
      messages && withValues(await (chosen ? subjectsFor(ids) : newestOf(flows)), names, images),
    {
      follows: (run) => (chosen ? ids.some((id) => run.startsWith(id)) : flows.length > 0),
      pollMs: (data) => pace(data?.subjects ?? []),
    },
  );
  const emitted = useEmitted(shown.data?.subjects ?? [], names, messages ?? []);

  const live = useMemo(() => new LiveValues(), []);
  const known = new Set(messages?.map(({ name }) => name));
  const followed = (all: string[]) =>
    unique(all.filter(isLive).map(messageOf)).filter((name) => known.has(name));
  const [wanted, recalled] = [followed([...single, ...charted]), followed(charted)];
  // Publishing or replacing a flow can change a value, of which no event tells.
  const versions = messages?.flatMap((m) => (wanted.includes(m.name) ? m.updated_at : []));
  useLayoutEffect(() => live.follow(wanted, recalled), [`${wanted} ${recalled} ${versions}`]);

  const editable = useMemo(() => new LiveValues({ editable: true }), []);
  const edited = followed(widgets.filter(({ type }) => type === "input").map(bindingOf)).filter(
    (name) => messages?.some((message) => message.name === name && isJson(message.dtype)),
  );
  useLayoutEffect(() => editable.follow(edited, []), [`${edited} ${versions}`]);

  const heard = { emitted, live, editable };
  const data = messages && shown.data && { ...shown.data, ...heard, chosen, messages, isLive };
  return { data, error: bindable.error ?? shown.error, stale: shown.stale };
}

/** Draw again, at most once a frame, when one of these messages has changed. */
export function useLive(live: LiveValues, messages: string[]): number {
  const [revision, setRevision] = useState(0);
  useLayoutEffect(() => {
    const state = () => messages.flatMap((name) => [live.last(name), live.first(name)]);
    let seen = state();
    return live.frames.subscribe((frame) => {
      const now = state();
      if (now.some((point, index) => point !== seen[index])) setRevision(frame);
      seen = now;
    });
  }, [live, messages.join()]);
  return revision;
}

export interface Reading {
  value?: Value;
  /** When a live value arrived. */
  ts?: number;
  /** The run that the value is from. */
  run?: Run;
  /** Why there is no value. */
  lack: string;
}

export function lackOf(name: string, { chosen, messages, subjects, isLive }: Sources): string {
  if (!isBinding(name)) return "Choose a message.";
  const flow = flowOf(name);
  const runs = subjects.map(({ run }) => run).filter((run) => run.flow === flow);
  if (runs.some(isPending)) return "No value yet.";
  if (chosen && !runs.length) return `None of these runs is of ${flow}.`;
  if (!chosen && !messages.some((message) => message.name === messageOf(name)))
    return `No published flow has the message ${messageOf(name)}.`;
  if (isLive(name)) return "No value yet.";
  return runs.length ? "No value was recorded." : `${flow} has not run yet.`;
}

/** The one value that a tile or a control shows. */
export function useReading(name: string, from: "live" | "editable" = "live"): Reading {
  const sources = useSources();
  const heard = sources[sources.isLive(name) ? from : "emitted"];
  useLive(heard, [messageOf(name)]);
  const last = heard.last(messageOf(name));
  const [value, lack] = [valueAt(name, last?.value), lackOf(name, sources)];
  if (sources.isLive(name)) return { value, ts: last?.ts, lack };
  const run = firstOf(sources.subjects, name);
  const stored = isBinding(name) ? sources.values[name] : undefined;
  if (stored && stored.value === undefined) return { run, lack: NOT_SHOWN };
  return { value: value === undefined ? stored?.value : value, run, lack };
}

import { isLosslessNumber } from "lossless-json";
import { get, getEditable, keepingFloats, list, part, send, type UrlQuery } from "../api/client";
import type { Run, Value } from "../api/types";
import { flows } from "../flows/api";
import type { RunValues } from "../flows/types";
import { imagePorts } from "../images/api";

type Control = "button" | "switch" | "slider" | "input" | "dropdown";
export type WidgetType = "chart" | "stat" | "gauge" | "markdown" | "image" | Control;

export interface Box {
  x: number;
  y: number;
  w: number;
  h: number;
}

export interface Series {
  message: string;
  label?: string;
}

export interface Pin {
  metric: string;
  flow?: string;
  latest?: number;
  group?: string;
  ids?: string[];
}

export interface Option {
  label?: string;
  value: Value;
}

/** Each type of widget takes some of these. */
export interface Config {
  source?: "live" | "runs";
  series?: Series[];
  runs?: Pin;
  log_y?: boolean;
  message?: string;
  unit?: string;
  precision?: number;
  min?: number;
  max?: number;
  step?: number;
  content?: string;
  target?: string;
  label?: string;
  value?: Value;
  options?: Option[];
}

export interface Widget {
  id: string;
  type: WidgetType;
  title: string;
  layout: { lg: Box };
  config: Config;
}

interface Described {
  name: string;
  title: string;
  columns: number;
  version: number;
  has_draft: boolean;
  published: boolean;
  updated_at: string;
}

export interface Dashboard extends Described {
  widgets: Widget[];
}

export interface Summary extends Described {
  widget_count: number;
  flows: string[];
}

export interface Bindable {
  name: string;
  flow: string;
  /** Of its flow. */
  updated_at: string;
  live: boolean;
  dtype: string;
  stream: boolean;
  input: boolean;
}

export interface Point {
  ts: number;
  value: Value;
}

const one = (name: string) => `/dashboards/${part(name)}`;

/** What a control sends keeps its whole floats. The other numbers are computed with. */
function usable(dashboard: Dashboard): Dashboard {
  for (const { config } of dashboard.widgets)
    for (const [key, setting] of Object.entries(config))
      if (key !== "value" && isLosslessNumber(setting))
        Object.assign(config, { [key]: Number(setting.value) });
  return dashboard;
}

const change = (method: string, path: string, body: unknown) =>
  send<Dashboard>(method, path, body, keepingFloats).then(usable);

const seen = ({ version, updated_at }: Dashboard) => ({ version, seen_at: updated_at });

export const dashboards = {
  all: () => list<Summary>("/dashboards"),
  get: (name: string, draft: boolean) =>
    getEditable<Dashboard>(one(name), { draft: draft || undefined }).then(usable),
  create: (name: string, title: string) => send<Dashboard>("POST", one(name), { title }),
  save: (dashboard: Dashboard) =>
    change("PUT", `${one(dashboard.name)}?seen_at=${part(dashboard.updated_at)}`, dashboard),
  publish: (dashboard: Dashboard) =>
    change("POST", `${one(dashboard.name)}/publish`, seen(dashboard)),
  discard: (dashboard: Dashboard) =>
    change("POST", `${one(dashboard.name)}/discard-draft`, seen(dashboard)),
  remove: (name: string) => send("DELETE", one(name)),
  fromFlow: (flow: string) => send<Dashboard>("POST", `/dashboards/from-flow/${part(flow)}`),
  bindable: () => list<Bindable>("/dashboards/bindable-messages"),

  startedRuns: (query: UrlQuery) => get<Run[]>("/runs/started", query),
  runValues: async (ids: string[], names: string[]): Promise<Record<string, RunValues>> =>
    ids.length && names.length ? flows.runValues(ids, names) : {},
  /** The newest image that a run has emitted, on an engine that keeps those. */
  async emittedImage(run: string, name: string): Promise<Value | undefined> {
    const ports = await imagePorts(run).catch(() => []);
    const count = ports.find((port) => port.name === name)?.count;
    if (!count) return undefined;
    const path = `/runs/${part(run)}/images/${part(name)}`;
    return (await get<{ reference: Value }[]>(path, { start: count - 1, limit: 1 }))[0]?.reference;
  },

  history: async (message: string) =>
    (await get<{ points: Point[] }>(`/messages/${part(message)}/history`)).points,
};

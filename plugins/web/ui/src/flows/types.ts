/** Flow documents as `readJson` gives them, and what the engine says about them. */
import type { LosslessNumber } from "lossless-json";
import type { FlowSummary, Value } from "../api/types";

export const MODES = ["batch", "live"];
export const DTYPES = "float int str bool json record list series artifact image".split(" ");

export interface Port {
  name: string;
  port: string;
  dtype: string;
  item: string | null;
  stream: boolean;
  interval: LosslessNumber;
  trigger: boolean;
}

export interface FlowNode {
  id: string;
  type: string;
  title: string;
  params: Record<string, unknown>;
  requires: Port[];
  provides: Port[];
  timeout: LosslessNumber | null;
  device: string | null;
  device_policy: string;
  cache: boolean;
  resources: { gpus?: LosslessNumber | null } | null;
  source: string | null;
  bare: boolean;
  defaults: Record<string, unknown>;
  pickle: object | null;
}

/** The part of a document that is no node. */
export interface Outline {
  title: string;
  mode: string;
  inputs: { spec: Port; initial: unknown }[];
  outputs: string[];
}

export interface Definition extends Outline {
  name: string;
  version: LosslessNumber;
  nodes: FlowNode[];
  origin: { host: string; root: string; module: string; commit: string } | null;
  edited: boolean;
}

export interface Issue {
  code: string;
  message: string;
  node: string | null;
  port: string | null;
}

/** The `port` of a bad setting is that setting, which may share its name with a message. */
export const isOfPort = ({ code, port }: Issue, names: string[]) =>
  code !== "bad_setting" && port !== null && names.includes(port);

interface Standing {
  has_draft: boolean;
  published: boolean;
  enabled: boolean;
}

export interface Flow extends Standing {
  definition: Definition;
  issues: Issue[];
  revision: string;
}

export interface Listed extends FlowSummary, Standing {
  node_count: number;
  error_count: number;
  module: string | null;
  updated_at: string;
}

export interface Documents {
  published: Definition | null;
  draft: Definition | null;
  revision: string;
}

export interface JsonSchema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: unknown;
}

export interface Kind {
  type: string;
  title: string;
  description: string;
  has_source: boolean;
  live_only: boolean;
  settings_schema: JsonSchema | null;
}

/** A message's last value. One that is too long to send has none. */
export interface Reading {
  value?: Value;
  ts: number;
}

export type RunValues = Record<string, { value?: Value }>;

export interface LiveNode {
  id: string;
  status: "active" | "running" | "error" | "stopped";
  error: string | null;
  traceback: string;
  logs: string;
  notice: string;
  executions: number;
  dropped: number;
  duration_ms: number;
}

export interface LiveState {
  enabled: boolean;
  active: boolean;
  reason: string;
  values: Record<string, Reading>;
  nodes: LiveNode[];
}

/** A message's name with its flow, as values are known by. */
export const qualified = (flow: string, name: string) =>
  name.includes(".") ? name : `${flow}.${name}`;

/** A message's name as its flow's issues give it. */
export const local = (flow: string, name: string) =>
  name.startsWith(`${flow}.`) ? name.slice(flow.length + 1) : name;

/** What the API sends. An integer that a double would round is a bigint. */
export type Value = null | boolean | number | bigint | string | Value[] | Values;
export type Values = { [name: string]: Value };
export type Reading = number | "NaN" | "Infinity" | "-Infinity";

export const ROLES = ["member", "viewer", "admin"] as const;
export const STATUSES = ["queued", "running", "ok", "error", "cancelled", "abandoned"] as const;
export type Status = (typeof STATUSES)[number];
export type NodeStatus = Status | "cached" | "skipped";
export type Action = "cancel" | "retry" | "delete";

export interface Session {
  name: string;
  role: (typeof ROLES)[number];
  csrf: string;
}

export interface Run {
  id: string;
  flow: string;
  flow_version: number;
  status: Status;
  status_reason: string;
  params: Values;
  seed: number | bigint | null;
  group_id: string | null;
  parent_id: string | null;
  actor: string;
  draft: boolean;
  no_cache: boolean;
  origin_commit: string;
  code_digest: string;
  created_at: string;
  started_at: string | null;
  duration_ms: number;
  /** These three are absent without the plugin `query`. */
  name?: string;
  tags?: string[];
  note?: string;
}

export const isPending = (run: Run) => run.status === "queued" || run.status === "running";

export interface Row extends Run {
  values: Values;
}

export interface Table {
  runs: Row[];
  total: number;
  columns: { params: string[]; metrics: string[] };
  left_out: number;
}

export interface SweepSummary {
  id: string;
  flow: string;
  runs: number;
}

export interface NodeRecord {
  node: string;
  status: NodeStatus;
  started_at: string | null;
  duration_ms: number;
  worker: string;
  logs: string;
  error: string;
  cached_from: string;
  cache_miss?: string;
  remarks?: string[];
}

export interface Artifact {
  name: string;
  digest: string;
  size: number;
  media_type: string;
  filename: string;
}

export interface RunDetail extends Run {
  result: Values;
  nodes: NodeRecord[];
  artifacts: Artifact[];
  flow_deleted: boolean;
}

export interface Graph {
  nodes: { id: string; requires: string[]; provides: string[] }[];
}

export interface Curve {
  run: string;
  xs: Reading[];
  ys: Reading[];
  count: number;
  reduced: boolean;
  note?: string;
}

export interface FlowSummary {
  name: string;
  title: string;
  mode: string;
  has_draft: boolean;
}

export interface FlowInput {
  spec: { name: string; dtype: string };
  initial: Value;
}

export interface Entry {
  params: Record<string, unknown>;
  seed?: unknown;
}

export interface Outcome {
  failed: { id: string; detail: string }[];
  runs: Run[];
}

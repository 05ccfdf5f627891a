import { address, get, ifAbsent, part, send } from "../api/client";
import type { Run, Status, Value } from "../api/types";

interface Environment {
  python: string;
  platform: string;
  packages: Record<string, string>;
  nodes: string[];
}

export interface Summary {
  /** Empty for a flow with no project, and null if the code is not known. */
  snapshot: string | null;
  files: string[];
  environments: Environment[];
  data: string[];
  unknown: string[];
  reproduces: string | null;
  reproductions: Run[];
}

/** Null where no difference is seen, but one could be hidden. */
export type Verdict = boolean | null;
export const GROUPS = {
  result: "Result",
  params: "Parameters",
  code: "Code",
  environment: "Environment",
  data: "Data",
} as const;
export type Group = keyof typeof GROUPS;

export interface Pair {
  name: string;
  same: Verdict;
  a?: Value;
  b?: Value;
  note?: string;
  nodes?: string[];
}

/** A line's number and text in each run. */
export type Line = [number | null, string | null, number | null, string | null];

export interface FileChange {
  name: string;
  status: "added" | "removed" | "changed";
  hunks: Line[][];
  note?: string;
}

type Section = "params" | "flow" | "environment" | "data" | "result" | "curves" | "artifacts";
export interface Diff extends Record<Section, Pair[]> {
  a: Run;
  b: Run;
  same: Record<Group, Verdict>;
  unknown: string[];
  code: FileChange[];
}

export interface Role {
  role: string;
  node: string;
  name: string;
}

export interface LinkedRuns {
  count: number;
  data: { id: string; flow: string; status: Status; roles: Role[] }[];
}

export type Amount = { count: number; size: number };
export interface Collected extends Record<"freed" | "referenced" | "recent", Amount> {
  dry_run: boolean;
}

export const provenance = {
  summary: (id: string) => get<Summary>(`/runs/${part(id)}/provenance`).catch(ifAbsent(null)),
  reproduce: (id: string, overwrite: boolean) =>
    send<Run>("POST", `/runs/${part(id)}/reproduce`, { overwrite }),
  diff: (a: string, b: string) => get<Diff>(`/runs/${part(a)}/diff/${part(b)}`),
  code: (id: string) => address(`/runs/${part(id)}/code`),
  lineage: (digest: string, limit: number) =>
    get<Record<"made_by" | "used_by", LinkedRuns>>(`/artifacts/${digest}/lineage`, { limit }),
  space: () => get<{ supported: boolean; older_than: number }>("/gc").catch(ifAbsent(null)),
  collect: (dry_run: boolean, older_than: number) =>
    send<Collected>("POST", "/gc", { dry_run, older_than }),
};

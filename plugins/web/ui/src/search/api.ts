import { get, getEditable, ifAbsent, part, send } from "../api/client";
import type { Status, Value, Values } from "../api/types";

export type TrialStatus = Status | "pruned" | "no_value" | "deleted";
export type Dimension =
  | { choices: Value[] }
  | { low: number; high: number; step: number | null; log: boolean; whole: boolean };

export interface Search {
  id: string;
  flow: string;
  status: "running" | "ok" | "error" | "cancelled";
  status_reason: string;
  space: Record<string, Dimension>;
  params: Values;
  objective: string;
  maximize: boolean;
  trials: number;
  parallel: number;
  seed: number | bigint | null;
  prune: string;
  prune_after: number | null;
  draft: boolean;
  no_cache: boolean;
  ended: number;
  counts: Partial<Record<TrialStatus, number>>;
  best: { number: number; run: string; value: number | bigint; params: Values } | null;
  notices: string[];
}

/** What a search of a flow could use, with the dtypes. */
export interface SearchOptions {
  objectives: Record<string, string>;
  streams: Record<string, string>;
  problem: string;
}

export const searches = {
  ofGroup: (group: string) =>
    getEditable<Search[]>("/searches", { group }).then(
      ([search]) => search ?? null,
      ifAbsent(null),
    ),
  options: (flow: string, draft: boolean) =>
    get<SearchOptions>(`/searches/flows/${part(flow)}`, { draft }).catch(ifAbsent(null)),
  start: (flow: string, body: object) =>
    send<Search>("POST", `/searches/flows/${part(flow)}`, body),
  cancel: (id: string) => send<Search>("POST", `/searches/${part(id)}/cancel`),
};

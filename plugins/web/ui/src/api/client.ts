/** Requests to the API, and the addresses of runs. Each other feature has an `api.ts` of its own. */

import { isInteger, LosslessNumber, parse, stringify } from "lossless-json";
import { Store } from "../app/store";
import type * as Wire from "./types";
import { waitFor } from "./waiting";

const PREFIX = "/api/v1";
export type UrlQuery = Record<string, string | number | boolean | string[] | undefined>;
type Listing<T> = { data: T[] };
type SubmitOptions = { draft: boolean; no_cache: boolean; name?: string; tags?: string[] };

/** Undefined until the engine has said who we are; null when signed out. */
export const session = new Store<Wire.Session | null | undefined>(undefined);

export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

export const isAbsent = (error: unknown) => error instanceof ApiError && error.status === 404;

/** For `catch`: `fallback` stands in for a 404, which is how a disabled plugin's routes answer. */
export function ifAbsent<T>(fallback: T) {
  return (error: unknown): T => {
    if (isAbsent(error)) return fallback;
    throw error;
  };
}

export function address(path: string, query: UrlQuery = {}): string {
  const given = Object.entries(query).map(([name, value]) => [name, String(value ?? "")]);
  const search = new URLSearchParams(given.filter(([, value]) => value)).toString();
  return PREFIX + path + (search && `?${search}`);
}

export async function request(url: string, options: RequestInit = {}): Promise<Response> {
  const answer = fetch(url, options);
  const isChange = (options.method ?? "GET") !== "GET";
  const reply = await (isChange ? waitFor(answer) : answer).catch(() => {
    throw new ApiError(0, "The engine does not answer. Check that `fluksio serve` is running.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && options.body === undefined) session.set(null);
  const body = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, body.detail ?? `The engine answered ${reply.status}.`);
}

export function exactNumber(text: string): number | bigint {
  return isInteger(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text);
}

/** As a JavaScript number, 1.0 would go back to the engine as the integer 1. */
export function keepingFloats(text: string): unknown {
  const isWholeFloat = !isInteger(text) && Number.isInteger(Number(text));
  return isWholeFloat ? new LosslessNumber(text) : exactNumber(text);
}

async function read<T>(reply: Response, number: (text: string) => unknown = exactNumber) {
  return parse((await reply.text()) || "null", null, number) as T;
}

export async function get<T>(path: string, query?: UrlQuery): Promise<T> {
  return read(await request(address(path, query)));
}

/** For values that a form will send again. */
export async function getEditable<T>(path: string, query?: UrlQuery): Promise<T> {
  return read(await request(address(path, query)), keepingFloats);
}

export async function send<T>(
  method: string,
  path: string,
  body?: unknown,
  number?: (text: string) => unknown,
): Promise<T> {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": session.value?.csrf ?? "" };
  return read(await request(address(path), { method, headers, body: stringify(body) }), number);
}

export const list = async <T>(path: string, query?: UrlQuery) =>
  (await get<Listing<T>>(path, query)).data;
export const declared = async (path: string, draft: boolean) =>
  (await getEditable<Listing<Wire.FlowInput>>(path, { draft })).data;
export const part = encodeURIComponent;

export const api = {
  resume: async () => session.set(await get<Wire.Session>("/session")),
  signIn: async (token: string) =>
    session.set(await send<Wire.Session>("POST", "/session", { token })),
  signOut: () => send("DELETE", "/session").then(() => session.set(null)),

  flows: () => list<Wire.FlowSummary>("/flows"),
  inputs: (flow: string, draft: boolean) => declared(`/flows/${part(flow)}/inputs`, draft),
  submit: (flow: string, entry: Wire.Entry, options: SubmitOptions) =>
    send<Wire.Run>("POST", `/runs/flows/${part(flow)}`, { ...entry, ...options, cause: "ui" }),
  sweep: (flow: string, runs: Wire.Entry[], options: SubmitOptions) =>
    send<Wire.Run[]>("POST", `/runs/flows/${part(flow)}/sweep`, { runs, ...options, cause: "ui" }),

  overview: () =>
    get<{ flow: string; runs: number; running: number; queued: number }[]>("/runs/overview"),
  async table(query: UrlQuery): Promise<Wire.Table> {
    const table = await get<Wire.Table>("/runs/table", query);
    // No seed is no value, unlike a parameter that is null.
    for (const { values } of table.runs) if (values.seed === null) delete values.seed;
    return table;
  },
  run: (id: string) => get<Wire.RunDetail>(`/runs/${part(id)}`),
  runToRepeat: (id: string) => getEditable<Wire.Run>(`/runs/${part(id)}`),
  graph: (id: string) => get<Wire.Graph>(`/runs/${part(id)}/graph`),
  act: (action: Wire.Action, ids: string[]) =>
    send<Wire.Outcome>("POST", "/runs/bulk", { action, ids }),
  metricNames: (ids: string[]) => get<string[]>("/runs/metrics/names", { ids }),
  async curves(query: UrlQuery): Promise<Wire.Curve[]> {
    // Only doubles arrive here, and many: the browser's own parser is the fast one.
    return (await (await request(address("/runs/series/curves", query))).json()).lines;
  },
  async textHead({ digest, size }: Wire.Artifact, bytes: number): Promise<string> {
    if (!size) return "";
    const headers = { Range: `bytes=0-${Math.min(size, bytes) - 1}` };
    return (await request(address(`/artifacts/${digest}`), { headers })).text();
  },
};

export const links = {
  socket: (query: UrlQuery) => location.origin.replace("http", "ws") + address("/flows/ws", query),
  download: (digest: string, filename: string) => address(`/artifacts/${digest}`, { filename }),
  preview: (digest: string, type: string) => address(`/artifacts/${digest}`, { preview: type }),
  export: (table: "runs" | "metrics", filters: UrlQuery) =>
    address(`/runs/export/${table}`, { ...filters, format: "csv" }),
};

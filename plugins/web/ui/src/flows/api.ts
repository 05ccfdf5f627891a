import {
  address,
  get,
  ifAbsent,
  list,
  part,
  request,
  send,
  session,
  type UrlQuery,
} from "../api/client";
import type { Run } from "../api/types";
import { readJson, writeJson } from "./json";
import type { Definition, Documents, Flow, Kind, Listed, LiveState, RunValues } from "./types";

const path = (name: string, rest = "") => `/flows/${part(name)}${rest}`;

/** For documents, which are sent back and must not change on the way. */
async function exactly<T>(method: string, route: string, query?: UrlQuery, body?: unknown) {
  const headers = { Accept: "application/json5", "X-CSRF-Token": session.value?.csrf ?? "" };
  const options = { method, headers, body: body === undefined ? undefined : writeJson(body) };
  return readJson<T>(await (await request(address(route, query), options)).text());
}

export const flows = {
  list: () => list<Listed>("/flows"),
  kinds: async () => (await exactly<{ data: Kind[] }>("GET", "/flows/node-types")).data,
  get: (name: string) => exactly<Flow>("GET", path(name), { sources: true }),
  documents: (name: string) => exactly<Documents>("GET", path(name, "/documents")),

  create: (name: string, outline: { title: string; mode: string }) =>
    exactly("PUT", path(name), { revision: "none" }, outline),
  /** Apply a change to the flow as it is now, so that what others saved meanwhile stays. */
  async change(name: string, changed: (definition: Definition) => object) {
    const { draft, published, revision } = await flows.documents(name);
    await exactly("PUT", path(name), { revision }, changed((draft ?? published) as Definition));
  },
  publish: (name: string, revision: string) =>
    exactly("POST", path(name, "/publish"), { revision }),
  discard: (name: string, revision: string) =>
    exactly("POST", path(name, "/discard-draft"), { revision }),
  delete: (name: string, revision: string) => exactly("DELETE", path(name), { revision }),

  latestRun: async (flow: string) => (await get<Run[]>("/runs", { flow, limit: 1 }))[0],
  /** By run and message. Without `names`, of every message. One that is not shown has no `value`. */
  runValues: (ids: string[], names?: string[]) =>
    get<Record<string, RunValues>>("/runs/values", { ids, names }),

  /** Undefined on an engine without live flows. */
  state: (name: string) => get<LiveState>(path(name, "/state")).catch(ifAbsent(undefined)),
  enable: (name: string, on: boolean) => send("POST", path(name, on ? "/start" : "/stop")),
  trigger: (name: string, node: string) => send("POST", path(name, `/nodes/${part(node)}/trigger`)),
  post: (message: string, value: unknown) => send("POST", `/messages/${part(message)}`, { value }),
};

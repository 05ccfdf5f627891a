/** What a flow is doing: its live state, or one of its runs. */
import { useEffect, useMemo, useRef } from "preact/hooks";
import { api, type UrlQuery } from "../api/client";
import { BUSY_POLL_MS, IDLE_POLL_MS, useQuery } from "../api/hooks";
import { refreshAll } from "../api/live";
import { connect } from "../api/socket";
import { isPending, type NodeStatus, type RunDetail, type Value } from "../api/types";
import { bare } from "../app/format";
import { Store, useStore } from "../app/store";
import { flows } from "./api";
import type { Flow, LiveNode, LiveState, Reading } from "./types";

export interface NodeActivity extends Partial<Omit<LiveNode, "status">> {
  status: NodeStatus | LiveNode["status"];
}

interface Snapshot {
  nodes: Map<string, NodeActivity>;
  values: Map<string, Reading>;
  live?: LiveState;
  run?: RunDetail;
}

export interface Activity extends Snapshot {
  error?: Error;
  /** The values that the socket has brought. It tells its readers once a frame at most. */
  heard: Store<{ values: Map<string, Reading> }>;
}

const NOTHING: Snapshot = { nodes: new Map(), values: new Map() };

async function readLive(name: string): Promise<Snapshot> {
  const live = await flows.state(name);
  if (!live) return NOTHING;
  const nodes = new Map(live.nodes.map((node) => [bare(node.id), node]));
  return { live, nodes, values: new Map(Object.entries(live.values)) };
}

async function readRun(id: string): Promise<Snapshot> {
  // In this order, so that a finished run comes with all its values.
  const run = await api.run(id);
  const values = Object.entries((await flows.runValues([run.id]))[run.id] ?? {});
  const ts = isPending(run) ? 0 : Number.POSITIVE_INFINITY;
  const nodes = run.nodes.map(({ node, status, error, logs, duration_ms }) => {
    return [bare(node), { status, traceback: error, logs, duration_ms }] as const;
  });
  const readings = values.map(([message, reading]) => [message, { ...reading, ts }] as const);
  return { run, nodes: new Map(nodes), values: new Map(readings) };
}

function useHeard(filter?: UrlQuery): Activity["heard"] {
  const identity = JSON.stringify(filter);
  const store = useMemo(() => new Store({ values: new Map<string, Reading>() }), [identity]);
  useEffect(() => {
    if (!filter) return;
    const { values } = store.value;
    let frame = 0;
    const leave = connect({ ...filter, types: ["values", "flow_state"] }, (events) => {
      for (const { type, name, value, ts } of events) {
        if (type === "message_value" && name) values.set(name, { value: value as Value, ts });
        else values.clear(); // some may have been missed, or be gone with the flow's last version
        if (type === "flow_state") refreshAll();
      }
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        store.set({ values });
      });
    });
    return () => {
      cancelAnimationFrame(frame);
      leave();
    };
  }, [store]);
  return store;
}

/** Follows the run that is chosen, or else a live flow's state or a batch flow's latest run. */
export function useActivity({ definition: { name, mode }, published }: Flow, chosen?: string) {
  const live = mode === "live" && !chosen;
  const last = useRef(NOTHING);

  async function read(): Promise<Snapshot> {
    if (live) return published ? readLive(name) : NOTHING;
    const id = chosen ?? (await flows.latestRun(name))?.id;
    const { run } = last.current;
    if (!run || run.id !== id || isPending(run)) last.current = id ? await readRun(id) : NOTHING;
    return last.current;
  }

  const query = useQuery([live, published, chosen], read, {
    follows: (run) => !live && run.startsWith(chosen ?? ""),
    pollMs: ({ live: state, run }) =>
      state?.active || (run && isPending(run)) ? BUSY_POLL_MS : IDLE_POLL_MS,
  });
  const snapshot = (!query.stale && query.data) || NOTHING;
  const running = snapshot.run && isPending(snapshot.run) ? { runs: snapshot.run.id } : undefined;
  const heard = useHeard(snapshot.live ? { flow: name, of: "live" } : running);
  return { ...snapshot, error: query.error, heard } satisfies Activity;
}

/** Gives each message's newest value, and draws its component again as they change. */
export function useReadings({ values, heard }: Activity) {
  const recent = useStore(heard).values;
  return (message: string): Reading | undefined => {
    const [stored, fresh] = [values.get(message), recent.get(message)];
    return fresh && (!stored || fresh.ts > stored.ts) ? fresh : stored;
  };
}

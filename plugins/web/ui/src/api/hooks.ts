import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useStore } from "../app/store";
import { session } from "./client";
import { changes, connected, refreshAll } from "./live";
import { waitFor } from "./waiting";

const THROTTLE_MS = 300;
/** Points and logs are read again at this pace while a run is under way. */
export const BUSY_POLL_MS = 1000;
/** No event tells of a run that was queued or deleted elsewhere. */
export const IDLE_POLL_MS = 10_000;

export interface Query<T> {
  data?: T;
  error?: Error;
  /** Whether `data` still belongs to an earlier key. */
  stale: boolean;
}

interface Refresh<T> {
  follows?: (run: string) => boolean;
  /** A change loads again, but unlike a new key it lets a request that is under way count. */
  revision?: string;
  pollMs?: (data: T) => number | false;
}

/** Load for each `key` and keep it fresh, with one request at a time. */
export function useQuery<T>(
  key: unknown,
  load: () => Promise<T>,
  refresh: Refresh<T> = {},
): Query<T> {
  const identity = JSON.stringify(key);
  const [state, setState] = useState<{ data?: T; error?: Error; identity?: string }>({});
  const latest = useRef({ load, refresh });
  latest.current = { load, refresh };
  const loaded = useRef({ revision: refresh.revision, again: () => {} });

  // Not useEffect, whose clean-up waits for a paint: a deleted run must not be read again.
  useLayoutEffect(() => {
    let [active, busy, due, first] = [true, false, false, true];
    let timer: number | undefined;
    let pause: number | false | undefined;

    async function fetchAgain() {
      due = busy;
      if (busy || !active) return;
      busy = true;
      clearTimeout(timer);
      try {
        const answer = latest.current.load();
        const data = await (first ? waitFor(answer) : answer);
        if (!active) return;
        setState({ data, identity });
        pause = latest.current.refresh.pollMs?.(data);
      } catch (error) {
        if (!active) return;
        setState((old) => ({
          data: old.identity === identity ? old.data : undefined,
          error: error as Error,
          identity,
        }));
      }
      first = false;
      if (pause)
        timer = setTimeout(() => connected.value && !document.hidden && fetchAgain(), pause);
      setTimeout(() => {
        busy = false;
        if (due) fetchAgain();
      }, THROTTLE_MS);
    }

    loaded.current = { revision: latest.current.refresh.revision, again: fetchAgain };
    fetchAgain();
    const unsubscribe = changes.subscribe(({ run }) => {
      if (!run || latest.current.refresh.follows?.(run)) fetchAgain();
    });
    return () => {
      active = false;
      clearTimeout(timer);
      unsubscribe();
    };
  }, [identity]);

  useEffect(() => {
    if (loaded.current.revision === refresh.revision) return;
    loaded.current.revision = refresh.revision;
    loaded.current.again();
  }, [refresh.revision]);

  return { data: state.data, error: state.error, stale: state.identity !== identity };
}

/** Run a change, keep its refusal for display, and refresh what is on screen. */
export function useChange() {
  const [state, setState] = useState({ busy: false, error: "" });
  async function attempt(change: () => Promise<unknown>) {
    setState({ busy: true, error: "" });
    try {
      await change();
      setState({ busy: false, error: "" });
      refreshAll();
    } catch (error) {
      setState({ busy: false, error: (error as Error).message });
    }
  }
  return { ...state, attempt };
}

export function useRights() {
  const role = useStore(session)?.role;
  return { mayChange: role !== "viewer", isAdmin: role === "admin" };
}

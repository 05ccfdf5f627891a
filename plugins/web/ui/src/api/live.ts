/** The socket only says which runs changed. Pages read them again, so a lost event loses no data. */
import { Store } from "../app/store";
import { api } from "./client";
import { connect, type SocketEvent } from "./socket";

const WANTED = ["run_started", "run_finished", "node_started", "node_executed", "node_error"];

export const connected = new Store(true);
/** The run that last changed. With no run, anything may have. */
export const changes = new Store<{ run?: string }>({});
export const refreshAll = () => changes.set({});

function hear(events: SocketEvent[]): void {
  connected.set(true);
  for (const event of events) {
    if (event.type === "snapshot" || event.type === "gap") refreshAll();
    else if (event.run) changes.set({ run: event.run });
  }
}

function lose(): void {
  connected.set(false);
  // A browser hides why a socket was refused; this finds out if we were signed out.
  api.resume().catch(() => undefined);
}

export const listen = () => connect({ types: WANTED, of: "runs" }, hear, { onLost: lose });

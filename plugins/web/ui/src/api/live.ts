/** The socket only says what changed. Pages read it again, so a lost event loses no data. */
import { Store } from "../app/store";
import { api, links } from "./client";

const WANTED = ["run_started", "run_finished", "node_started", "node_executed", "node_error"];
const FIRST_PAUSE_MS = 300;
const LONGEST_PAUSE_MS = 5000;

type SocketEvent = { type: string; run?: string; events?: SocketEvent[] };

export const connected = new Store(true);
/** The run that last changed. With no run, anything may have. */
export const changes = new Store<{ run?: string }>({});
export const refreshAll = () => changes.set({});

function hear(event: SocketEvent): void {
  if (event.events) event.events.forEach(hear);
  else if (event.type === "snapshot" || event.type === "gap") refreshAll();
  else if (WANTED.includes(event.type)) changes.set({ run: event.run });
}

/** Stay connected while the tab is visible, until the returned function is called. */
export function listen(): () => void {
  let socket: WebSocket | undefined;
  let timer: number | undefined;
  let pause = FIRST_PAUSE_MS;

  function close() {
    clearTimeout(timer);
    if (socket) socket.onclose = null;
    socket?.close();
  }

  function open() {
    close();
    if (document.hidden) return;
    socket = new WebSocket(links.socket(WANTED));
    socket.onmessage = (message) => {
      pause = FIRST_PAUSE_MS;
      connected.set(true);
      hear(JSON.parse(message.data));
    };
    socket.onclose = () => {
      connected.set(false);
      // A browser hides why a socket was refused; this finds out if we were signed out.
      api.resume().catch(() => undefined);
      timer = setTimeout(open, pause);
      pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
    };
  }

  open();
  document.addEventListener("visibilitychange", open);
  return () => {
    document.removeEventListener("visibilitychange", open);
    close();
  };
}

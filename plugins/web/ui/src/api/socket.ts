/** A flow socket that stays connected while the tab is visible. */
import { parse } from "lossless-json";
import { exactNumber, keepingFloats, links, type UrlQuery } from "./client";

const FIRST_PAUSE_MS = 300;
const LONGEST_PAUSE_MS = 5000;
const LONG_INTEGER = /[:,[]-?\d{16,}[,\]}]/;

/** Each connection opens with a `snapshot`, and a `gap` says that events were dropped. */
export type SocketEvent = {
  type: string;
  ts: number;
  flow?: string;
  /** Null for what a live flow does. */
  run?: string | null;
  node?: string;
  name?: string;
  step?: number | null;
  value?: unknown;
  text?: string;
  error?: string;
  values?: Record<string, { value: unknown; ts: number }>;
  events?: SocketEvent[];
};

/** The browser's parser is the fast one, but it rounds an integer of more than 53 bits. */
function read(text: string, editable: boolean): SocketEvent {
  if (!editable && !LONG_INTEGER.test(text)) return JSON.parse(text);
  return parse(text, null, editable ? keepingFloats : exactNumber) as SocketEvent;
}

interface Options {
  onLost?: () => void;
  /** For values that a form will send again. */
  editable?: boolean;
}

/** `hear` gets the events of each message together. Call what is returned to leave. */
export function connect(
  query: UrlQuery,
  hear: (events: SocketEvent[]) => void,
  { onLost, editable = false }: Options = {},
): () => void {
  let socket: WebSocket | undefined;
  let timer: number | undefined;
  let pause = FIRST_PAUSE_MS;

  function close() {
    clearTimeout(timer);
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
  }

  function open() {
    close();
    if (document.hidden) return;
    socket = new WebSocket(links.socket(query));
    socket.onmessage = ({ data }) => {
      pause = FIRST_PAUSE_MS;
      const message = read(data, editable);
      hear(message.events ?? [message]);
    };
    socket.onclose = () => {
      onLost?.();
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

/** The live messages of a page. However fast they come, each is told of once a frame. */
import { connect, type SocketEvent } from "../api/socket";
import type { Value } from "../api/types";
import { Store } from "../app/store";
import { unique } from "../app/values";
import { dashboards, type Point } from "./api";
import { flowOf, linesIn } from "./bindings";

/** As many as the engine keeps. */
const MOST_POINTS = 1000;
const RESYNC_MS = 1000;
const LONGEST_NAMES = 3000;

export class LiveValues {
  /** Has a new value after each frame in which something arrived. */
  readonly frames = new Store(0);
  private points = new Map<string, Point[]>();
  private charted = new Set<string>();
  private frame = 0;

  constructor(private readonly options = { editable: false }) {}

  first(message: string): Point | undefined {
    return this.points.get(message)?.[0];
  }

  last(message: string): Point | undefined {
    return this.points.get(message)?.at(-1);
  }

  history(message: string): Point[] {
    return this.points.get(message)?.slice(-MOST_POINTS) ?? [];
  }

  /**
   * Follow these messages, with the past of those that are charted, until the result is called.
   * With `runs`, what those emit is followed in place of live state.
   */
  follow(messages: string[], charted: string[], runs?: string[]): () => void {
    this.points = new Map(messages.map((name) => [name, this.points.get(name) ?? []]));
    this.charted = new Set(charted);
    if (!messages.length) return () => {};
    const [first, ...others] = unique(messages.map(flowOf));
    const source = runs ? { runs } : { flow: others.length ? "" : first, of: "live" };
    // Of very many names the address would be too long for a proxy.
    const names = messages.join().length <= LONGEST_NAMES ? messages : [];
    const query = { ...source, names, types: ["values"] };
    let timer: number | undefined;

    const hear = (events: SocketEvent[]) => {
      for (const event of events) {
        if (event.name) this.add(event.name, { ts: event.ts, value: event.value as Value });
        else if (event.type === "snapshot") this.restart(event.values ?? {});
        // What was dropped may be a message's last value, and a new connection brings those.
        else if (event.type === "gap") timer ??= setTimeout(reconnect, RESYNC_MS);
      }
    };
    const open = () => connect(query, hear, this.options);
    let leave = open();
    function reconnect() {
      leave();
      [leave, timer] = [open(), undefined];
    }
    return () => {
      clearTimeout(timer);
      leave();
    };
  }

  private restart(values: NonNullable<SocketEvent["values"]>): void {
    for (const [name, points] of this.points) {
      const last = values[name] as Point | undefined;
      const earlier = this.charted.has(name) && last ? points.filter((p) => p.ts < last.ts) : [];
      this.points.set(name, last ? [...earlier, last] : []);
      // Without its past, a chart still draws what comes from now on.
      if (this.charted.has(name)) this.recall(name).catch(() => undefined);
    }
    this.tell();
  }

  private async recall(name: string): Promise<void> {
    const past = await dashboards.history(name);
    const [heard, end] = [this.points.get(name), past.at(-1)?.ts];
    if (!heard || end === undefined) return;
    this.points.set(name, [...past, ...heard.filter(({ ts }) => ts > end)]);
    this.tell();
  }

  private add(name: string, point: Point): void {
    const points = this.points.get(name);
    // The snapshot may be ahead of the first events, and so may one process be of another.
    if (!points || point.ts < (points.at(-1)?.ts ?? 0)) return;
    if (point.ts === points.at(-1)?.ts) points.pop();
    if (!this.charted.has(name) || linesIn(point.value)) points.length = 0;
    if (points.push(point) > 2 * MOST_POINTS) points.splice(0, MOST_POINTS);
    this.tell();
  }

  private tell(): void {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.frames.set(this.frames.value + 1);
    });
  }
}

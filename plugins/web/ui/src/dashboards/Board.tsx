/** Widgets on their grid. */
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { counted, shortId } from "../app/format";
import { Swatch } from "../charts/frame";
import { clockText } from "../charts/scales";
import { MOST_RUNS } from "../compare/Curves";
import { Status } from "../parts/Status";
import type { Widget } from "./api";
import { bindingOf, isPinned, titleOf } from "./bindings";
import { describePin } from "./Chart";
import { KINDS } from "./kinds";
import { boxOf } from "./layout";
import { useReading, useSources } from "./sources";
import "./dashboards.css";

/** What may scroll must be within reach of the keyboard. */
const SCROLLING = ["markdown", "stat"];

export function Board({ columns, children }: { columns: number; children: ComponentChildren }) {
  return (
    <div class="board" style={{ "--columns": columns }}>
      {children}
    </div>
  );
}

interface TileProps {
  widget: Widget;
  /** The editor's handles. With them, the widget is only a picture of itself. */
  children?: ComponentChildren;
  class?: string;
}

export function Tile({ widget, children, class: state = "" }: TileProps) {
  const { x, y, w, h } = boxOf(widget);
  const title = titleOf(widget);
  const { runs } = widget.config;
  const bare = !widget.title && ["markdown", "button"].includes(widget.type);
  const inert = Boolean(children);
  return (
    <section
      class={`card tile of-${widget.type} ${h === 1 ? "flat" : ""} ${state}`}
      aria-label={title}
      style={{ "--x": x + 1, "--y": y + 1, "--w": w, "--h": h }}
    >
      {!bare && (
        <div class="caption">
          <h2 class="clip">{title}</h2>
          {runs && isPinned(widget) && <small class="muted clip">{describePin(runs)}</small>}
          {widget.config.message && <Origin name={bindingOf(widget)} />}
        </div>
      )}
      <div class="content" inert={inert} tabIndex={SCROLLING.includes(widget.type) ? 0 : undefined}>
        <View widget={widget} />
      </div>
      {children}
    </section>
  );
}

function View({ widget }: { widget: Widget }) {
  const [fault] = useErrorBoundary((error) => console.error(error));
  if (fault) return <p class="lack">This widget could not be drawn. {String(fault)}</p>;
  const Drawn = KINDS[widget.type].View;
  return <Drawn widget={widget} />;
}

/** When a live value came, or which of several runs a value is from. */
function Origin({ name }: { name: string }) {
  const { ts, run } = useReading(name);
  const siblings = useSources().subjects.filter((subject) => subject.run.flow === run?.flow);
  if (siblings[0] && siblings[1]) {
    return (
      <small class="muted clip">
        <Swatch color={siblings[0].color} /> {siblings[0].label}
      </small>
    );
  }
  if (!ts) return null;
  const moment = new Date(ts * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  return (
    <small class="muted clip" title={moment.toLocaleString()}>
      {today ? clockText(ts) : moment.toLocaleDateString(undefined, { dateStyle: "medium" })}
    </small>
  );
}

/** The runs that the page shows. `asked` is how many its address names. */
export function ShownRuns({ asked }: { asked: number }) {
  const { chosen, subjects } = useSources();
  if (!chosen && !subjects.length) return null;
  const missing = Math.min(asked, MOST_RUNS) - subjects.length;
  return (
    <section class="shown-runs row" aria-label="Runs shown">
      {subjects.map(({ run, label, color }) => (
        <span key={run.id} class="row">
          {chosen ? <Swatch color={color} /> : <span class="muted">Newest run of {run.flow}</span>}
          <a class="clip" href={`/runs/${run.id}`} title={`${run.flow} ${shortId(run.id)}`}>
            {label}
          </a>
          {(!chosen || run.status !== "ok") && (
            <Status status={run.status} reason={run.status_reason} />
          )}
        </span>
      ))}
      {missing > 0 && <span class="tag warning">{counted(missing, "run")} cannot be found</span>}
      {asked > MOST_RUNS && <span class="tag warning">Only the first {MOST_RUNS} are shown</span>}
    </section>
  );
}

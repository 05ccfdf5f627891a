/** The row of buttons that add a widget. */
import type { ComponentChildren } from "preact";
import type { Bindable, Dashboard, Widget, WidgetType } from "./api";
import { bindingOf, flowOf, seriesOf } from "./bindings";
import { KINDS } from "./kinds";
import { freeBox } from "./layout";

const MOST_WIDGETS = 100;

/** The likeliest message: unused, of a flow that is on the page, and an input for a control. */
function suggestion(type: WidgetType, widgets: Widget[], messages: Bindable[]): string {
  const used = widgets.flatMap((w) => [bindingOf(w), ...seriesOf(w).map((line) => line.message)]);
  const isControl = "target" in KINDS[type].start("");
  const merit = ({ name, flow, input }: Bindable) =>
    4 * Number(used.map(flowOf).includes(flow)) +
    2 * Number(input === isControl) +
    Number(!used.includes(name));
  return messages.filter(KINDS[type].suits).sort((a, b) => merit(b) - merit(a))[0]?.name ?? "";
}

function newWidget(
  type: WidgetType,
  { widgets, columns }: Dashboard,
  messages: Bindable[],
): Widget {
  let number = 1;
  while (widgets.some(({ id }) => id === `${type}_${number}`)) number++;
  const [w, h] = KINDS[type].size;
  const box = freeBox(widgets, Math.ceil((w * columns) / 12), h, columns);
  const config = KINDS[type].start(suggestion(type, widgets, messages));
  return { id: `${type}_${number}`, type, title: "", layout: { lg: box }, config };
}

interface PaletteProps {
  dashboard: Dashboard;
  messages: Bindable[];
  busy: boolean;
  onAdd: (widget: Widget) => void;
  children: ComponentChildren;
}

export function Palette({ dashboard, messages, busy, onAdd, children }: PaletteProps) {
  const full = dashboard.widgets.length >= MOST_WIDGETS;
  return (
    <fieldset class="widget-palette row" aria-label="Add a widget" disabled={busy || full}>
      <span class="muted">{full ? `At most ${MOST_WIDGETS} widgets` : "Add"}</span>
      {Object.entries(KINDS).map(([type, { name, Icon }]) => (
        <button
          key={type}
          type="button"
          onClick={() => onAdd(newWidget(type as WidgetType, dashboard, messages))}
        >
          <Icon /> {name}
        </button>
      ))}
      {children}
    </fieldset>
  );
}

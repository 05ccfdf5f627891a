/** Every type of widget: how it is drawn, and what a new one starts as. */
import {
  ChartSpline,
  Gauge as GaugeIcon,
  Hash,
  Image as ImageIcon,
  List,
  type LucideIcon,
  MousePointerClick,
  SlidersHorizontal,
  TextCursorInput,
  ToggleRight,
  Type,
} from "lucide-preact";
import type { FunctionComponent } from "preact";
import { isNumeric } from "../submit/fields";
import type { Bindable, Config, Widget, WidgetType } from "./api";
import { Chart } from "./Chart";
import { Button, Dropdown, Input, Slider, Switch } from "./controls";
import { Markdown } from "./Markdown";
import { Gauge, Image, Stat } from "./readouts";

interface Kind {
  name: string;
  Icon: LucideIcon;
  View: FunctionComponent<{ widget: Widget }>;
  /** Width and height among 12 columns. */
  size: [number, number];
  /** The messages that the editor offers. */
  suits: (message: Bindable) => boolean;
  start: (message: string) => Config;
}

const PLOTTED = ["float", "int", "record", "json"];
const shows = (message: string) => ({ message });
const sets = (target: string) => ({ target });
const isLive = (message: Bindable) => message.live;

export const KINDS: Record<WidgetType, Kind> = {
  chart: {
    name: "Chart",
    Icon: ChartSpline,
    View: Chart,
    size: [8, 4],
    suits: ({ dtype, live, stream }) =>
      dtype === "series" ||
      (live && dtype === "bool") ||
      ((live || stream) && PLOTTED.includes(dtype)),
    start: (message) => ({ series: [{ message }] }),
  },
  stat: { name: "Stat", Icon: Hash, View: Stat, size: [4, 2], suits: () => true, start: shows },
  gauge: {
    name: "Gauge",
    Icon: GaugeIcon,
    View: Gauge,
    size: [4, 3],
    suits: ({ dtype }) => isNumeric(dtype),
    start: (message) => ({ message, min: 0, max: 100 }),
  },
  markdown: {
    name: "Markdown",
    Icon: Type,
    View: Markdown,
    size: [4, 2],
    suits: () => false,
    start: () => ({ content: "" }),
  },
  image: {
    name: "Image",
    Icon: ImageIcon,
    View: Image,
    size: [4, 4],
    suits: ({ dtype }) => dtype === "image" || dtype === "artifact",
    start: shows,
  },
  button: {
    name: "Button",
    Icon: MousePointerClick,
    View: Button,
    size: [4, 2],
    suits: isLive,
    start: sets,
  },
  switch: {
    name: "Switch",
    Icon: ToggleRight,
    View: Switch,
    size: [4, 2],
    suits: ({ live, dtype }) => live && dtype === "bool",
    start: sets,
  },
  slider: {
    name: "Slider",
    Icon: SlidersHorizontal,
    View: Slider,
    size: [4, 2],
    suits: ({ live, dtype }) => live && isNumeric(dtype),
    start: (target) => ({ target, min: 0, max: 100 }),
  },
  input: {
    name: "Input",
    Icon: TextCursorInput,
    View: Input,
    size: [4, 2],
    suits: isLive,
    start: sets,
  },
  dropdown: {
    name: "Dropdown",
    Icon: List,
    View: Dropdown,
    size: [4, 2],
    suits: isLive,
    start: (target) => ({ target, options: [] }),
  },
};

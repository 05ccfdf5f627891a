import { scaleLinear, scaleLog, scaleTime } from "d3-scale";
import { rounded } from "../app/format";

export type Range = [number, number];

export interface Axis {
  place: (value: number) => number;
  valueAt: (pixel: number) => number;
  ticks: { at: number; text: string }[];
}

// Mid-tones, which read on a light and on a dark page.
const PALETTE = [
  "#5b6cf0",
  "#f0762b",
  "#16a57a",
  "#e0458b",
  "#1aa3d9",
  "#c99a06",
  "#9b5de5",
  "#e5484d",
  "#6aa121",
  "#8a7f76",
  "#14b8b8",
  "#b5651d",
];
const GOLDEN_ANGLE = 137.5;

export const colorOf = (index: number) =>
  PALETTE[index] ?? `hsl(${(index * GOLDEN_ANGLE) % 360} 60% ${index % 2 ? 45 : 60}%)`;

/** From blue at 0 to orange at 1. */
export const heat = (share: number) => `oklch(${0.55 + 0.2 * share} 0.17 ${255 + 165 * share})`;

export const isDrawable = (value: number, log?: boolean) =>
  Number.isFinite(value) && (!log || value > 0);

/** `around` is the room on each side of a lone value. */
export function extent(columns: number[][], log?: boolean, around?: number): Range {
  let [low, high] = [Infinity, -Infinity];
  for (const column of columns) {
    for (const value of column) {
      if (!isDrawable(value, log)) continue;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  if (low > high) return log ? [1, 10] : [0, 1];
  if (low < high) return [low, high];
  const margin = around ?? (Math.abs(low) / 2 || 1);
  return [low - margin, high + margin];
}

function tickText(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e9) return Number(value.toPrecision(6)).toExponential().replace("+", "");
  if (size >= 1e6 && value % 1e4 === 0) return `${value / 1e6}M`;
  return size >= 1e4 && value % 100 === 0 ? `${value / 1e3}k` : rounded(value, 10);
}

interface AxisOptions {
  log?: boolean;
  /** The least room between two ticks, in pixels. */
  spacing: number;
  /** Pixels left free at both ends. */
  inset?: number;
  whole?: boolean;
}

const DAY = 86_400;

/** The local time of day, of seconds since the epoch. */
export const clockText = (seconds: number) =>
  new Date(seconds * 1000).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** An axis of seconds since the epoch, labelled in local time. */
export function clockAxis(domain: Range, pixels: Range, options: AxisOptions): Axis {
  const axis = numberAxis(domain, pixels, options);
  const count = Math.max(2, Math.abs(pixels[1] - pixels[0]) / options.spacing);
  const moments = scaleTime(
    domain.map((seconds) => seconds * 1000),
    pixels,
  ).ticks(count);
  const fine = moments.some((moment) => moment.getMilliseconds());
  const format = new Intl.DateTimeFormat(undefined, {
    hourCycle: "h23",
    minute: "2-digit",
    ...(domain[1] - domain[0] > DAY && { month: "short", day: "numeric" }),
    ...(fine ? { fractionalSecondDigits: 3 } : { hour: "2-digit" }),
    ...((fine || moments.some((moment) => moment.getSeconds())) && { second: "2-digit" }),
  });
  const ticks = moments.map((moment) => ({
    at: axis.place(moment.getTime() / 1000),
    text: format.format(moment),
  }));
  const [first, second] = ticks;
  const every =
    first && second ? Math.ceil((7 * first.text.length + 16) / (second.at - first.at)) : 1;
  return { ...axis, ticks: ticks.filter((_, index) => index % every === 0) };
}

export function numberAxis(domain: Range, [start, end]: Range, options: AxisOptions): Axis {
  const inset = Math.sign(end - start) * (options.inset ?? 0);
  const scale = (options.log ? scaleLog() : scaleLinear())
    .domain(domain)
    .range([start + inset, end - inset]);
  const count = Math.max(2, Math.abs(end - start) / options.spacing);
  const withInsets = scale.copy().domain([scale.invert(start), scale.invert(end)]);
  let values = withInsets.ticks(count).filter((value) => !options.whole || Number.isInteger(value));
  if (options.log && domain[1] / domain[0] > 8) {
    const digits = domain[1] / domain[0] > 300 ? "1" : "125";
    values = values.filter((value) => digits.includes(value.toExponential(0).charAt(0)));
  }
  const ticks: Axis["ticks"] = [];
  for (const value of values) {
    const gap = Math.abs(scale(value) - (ticks.at(-1)?.at ?? -Infinity));
    if (gap > options.spacing / 2) ticks.push({ at: scale(value), text: tickText(value) });
  }
  return { place: scale, valueAt: scale.invert, ticks };
}

/** Lines as data: smoothing, searching and painting. Each has its own xs, in any order. */
import { type Axis, isDrawable } from "./scales";

export interface Line {
  id: string;
  label: string;
  color: string;
  xs: number[];
  ys: number[];
  /** The values before smoothing, which show faintly behind. */
  raw?: number[];
}

/** A moving average, corrected so that its start is not pulled towards zero. */
export function smoothed(line: Line, weight: number): Line {
  if (!weight) return line;
  let [sum, total] = [0, 0];
  const ys = line.ys.map((value) => {
    if (!Number.isFinite(value)) return value;
    sum = sum * weight + value;
    total = total * weight + 1;
    return sum / total;
  });
  return { ...line, ys, raw: line.ys };
}

export function nearestIndex(xs: number[], target: number): number {
  let [best, least] = [-1, Infinity];
  xs.forEach((x, index) => {
    if (Math.abs(x - target) < least) [best, least] = [index, Math.abs(x - target)];
  });
  return best;
}

export interface Plot {
  x: Axis;
  y: Axis;
  logY?: boolean;
  top: number;
}

const FEW_POINTS = 24;
const MANY_POINTS = 500;

function trace(pen: CanvasRenderingContext2D, xs: number[], ys: number[], plot: Plot): void {
  const [curve, marks] = [new Path2D(), new Path2D()];
  const drawable = (index: number) => isDrawable(ys[index] ?? Number.NaN, plot.logY);
  let joined = false;
  ys.forEach((value, index) => {
    const left = plot.x.place(xs[index] as number);
    if (!drawable(index) || !Number.isFinite(left)) {
      // A diverged run must not look like one that merely stopped.
      if (!Number.isFinite(value)) marks.rect(left - 1.5, plot.top, 3, 6);
      joined = false;
      return;
    }
    const top = plot.y.place(value);
    if (joined) curve.lineTo(left, top);
    else curve.moveTo(left, top);
    if (ys.length <= FEW_POINTS || !(joined || drawable(index + 1))) {
      marks.moveTo(left, top);
      marks.arc(left, top, 2.5, 0, 2 * Math.PI);
    }
    joined = true;
  });
  // Browsers stroke a hairline many times faster than a wider one.
  pen.lineWidth = ys.length > MANY_POINTS ? 1 / devicePixelRatio : 1.75;
  pen.stroke(curve);
  pen.fill(marks);
}

export function paint(
  pen: CanvasRenderingContext2D,
  lines: Line[],
  plot: Plot,
  focus?: string,
): void {
  const dims = lines.some((line) => line.id === focus);
  pen.lineJoin = "round";
  for (const line of lines) {
    const alpha = dims && line.id !== focus ? 0.18 : 1;
    pen.strokeStyle = pen.fillStyle = line.color;
    pen.globalAlpha = alpha * 0.2;
    if (line.raw) trace(pen, line.xs, line.raw, plot);
    pen.globalAlpha = alpha;
    trace(pen, line.xs, line.ys, plot);
  }
}

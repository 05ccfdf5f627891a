import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { rounded } from "../app/format";
import { Grid, gutterFor, pointIn, Swatch, useDrag, useSize } from "./frame";
import { type Line, nearestIndex, paint } from "./lines";
import { clockAxis, clockText, extent, isDrawable, numberAxis, type Range } from "./scales";

const [TOP, RIGHT, BOTTOM] = [8, 22, 24];
const READOUT_ROWS = 10;
const KEY_STEPS = 40;

interface LineChartProps {
  title: string;
  xLabel: string;
  lines: Line[];
  /** Whether x is in seconds since the epoch. */
  clock?: boolean;
  logX?: boolean;
  logY?: boolean;
  /** The line to bring forward. */
  focus?: string;
  zoom?: Range;
  onZoom: (zoom?: Range) => void;
}

function layOut(props: LineChartProps, width: number, height: number) {
  const { lines, zoom, clock, logX, logY } = props;
  const xs = lines.map((line) => line.xs);
  const domain = zoom && isDrawable(zoom[0], logX) ? zoom : extent(xs, logX, clock ? 1 : undefined);
  const inView = (x = Number.NaN) => x >= domain[0] && x <= domain[1];
  const ys = lines.map((line) =>
    (line.raw ?? line.ys).filter((_, index) => inView(line.xs[index])),
  );
  const down: Range = [height - BOTTOM, TOP];
  const y = numberAxis(extent(ys, logY), down, { log: logY, spacing: 36, inset: 6 });
  const across: Range = [gutterFor(y), width - RIGHT];
  const whole = xs.every((column) => column.every(Number.isInteger));
  const options = { log: logX, spacing: 80, inset: 3, whole };
  const x = (clock ? clockAxis : numberAxis)(domain, across, options);
  return { x, y, across, down, domain, logY, top: TOP };
}

type Layout = ReturnType<typeof layOut>;
type Cursor = { x: number; y?: number };

/** Each line's point nearest to the cursor, the nearest line first. */
function readingsAt(cursor: Cursor, lines: Line[], plot: Layout) {
  const target = plot.x.valueAt(cursor.x);
  const readings = lines.flatMap((line) => {
    const index = nearestIndex(line.xs, target);
    const [x, y] = [line.xs[index], line.ys[index]];
    if (x === undefined || y === undefined) return [];
    const [left, top] = [plot.x.place(x), plot.y.place(y)];
    const distance = Math.hypot(left - cursor.x, top - (cursor.y ?? top) || 0);
    return [{ line, x, y, raw: line.raw?.[index], left, top, distance }];
  });
  return readings.sort((a, b) => a.distance - b.distance).slice(0, READOUT_ROWS);
}

/** Curves with a readout. Drag or press + to zoom; double-click or press Escape to go back. */
export function LineChart(props: LineChartProps) {
  const { title, xLabel, lines, zoom, clock, logX, logY, focus, onZoom } = props;
  const { ref, width, height } = useSize();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [cursor, setCursor] = useState<Cursor>();
  const plot = useMemo(
    () => layOut(props, width, height),
    [lines, String(zoom), logX, logY, width, height],
  );
  const [left, right] = plot.across;
  const within = (x: number) => Math.min(right, Math.max(left, x));

  useLayoutEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen) return;
    pen.canvas.width = width * devicePixelRatio;
    pen.canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.rect(plot.across[0], 0, plot.across[1] - plot.across[0], plot.down[0]);
    pen.clip();
    paint(pen, lines, plot, focus);
  }, [lines, plot, focus, width, height]);

  function zoomTo(span: Range) {
    onZoom(
      span.map((x) => Number(plot.x.valueAt(within(x)).toPrecision(clock ? 13 : 10))) as Range,
    );
  }
  const drag = useDrag(
    (event) => within(pointIn(event).x),
    (span) => span && zoomTo(span),
  );

  function point(event: MouseEvent) {
    const { x, y } = pointIn(event);
    setCursor({ x: within(x), y });
  }

  function press(event: KeyboardEvent) {
    const [at, reach] = [cursor?.x ?? (left + right) / 2, right - left];
    if (event.key === "ArrowLeft") setCursor({ x: within(at - reach / KEY_STEPS) });
    else if (event.key === "ArrowRight") setCursor({ x: within(at + reach / KEY_STEPS) });
    else if (event.key === "+") zoomTo([at - reach / 4, at + reach / 4]);
    else if (event.key === "Escape") onZoom();
    else return;
    event.preventDefault();
  }

  const readings = cursor && !drag.span ? readingsAt(cursor, lines, plot) : [];
  const nearest = readings[0];
  return (
    <div
      ref={ref}
      class="chart"
      role="application"
      aria-label={`${title} against ${xLabel}. Arrow keys read values, + zooms in, Escape zooms out.`}
      tabIndex={0}
      {...drag.handlers}
      onPointerMove={(event) => {
        drag.handlers.onPointerMove(event);
        point(event);
      }}
      // A finger leaves as soon as it has tapped.
      onPointerLeave={(event) => event.pointerType !== "touch" && setCursor(undefined)}
      onClick={point}
      onBlur={() => setCursor(undefined)}
      onDblClick={() => onZoom()}
      onKeyDown={press}
    >
      <svg aria-hidden="true">{width > 0 && <Grid {...plot} />}</svg>
      <canvas ref={canvas} />
      <svg aria-hidden="true">
        {drag.span && (
          <rect
            class="brush"
            x={drag.span[0]}
            width={drag.span[1] - drag.span[0]}
            y={TOP}
            height={height - TOP - BOTTOM}
          />
        )}
        {cursor && <line class="cursor" x1={cursor.x} x2={cursor.x} y1={TOP} y2={plot.down[0]} />}
        {readings
          .filter((point) => Number.isFinite(point.left + point.top))
          .map((point) => (
            <circle
              key={point.line.id}
              class="dot"
              cx={point.left}
              cy={point.top}
              r={4}
              fill={point.line.color}
            />
          ))}
      </svg>
      {cursor && nearest && (
        <div class={`readout ${cursor.x > width / 2 ? "left" : "right"}`} role="status">
          <b>{clock ? clockText(nearest.x) : `${xLabel} ${rounded(nearest.x, 6)}`}</b>
          {readings
            .toSorted((a, b) => b.y - a.y)
            .map(({ line, x, y, raw }) => (
              <div key={line.id} class={line === nearest.line ? "nearest" : ""}>
                <Swatch color={line.color} />
                <span class="clip">{line.label}</span>
                {x !== nearest.x && <small>at {clock ? clockText(x) : rounded(x)}</small>}
                <b>{rounded(y, 5)}</b>
                {raw !== undefined && <small>({rounded(raw, 5)})</small>}
              </div>
            ))}
          {lines.length > readings.length && (
            <small class="muted">and {lines.length - readings.length} further away</small>
          )}
        </div>
      )}
    </div>
  );
}

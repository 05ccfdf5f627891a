import type { Row } from "../api/types";
import { navigate } from "../app/address";
import { bare } from "../app/format";
import { pointIn, useDrag, useSize } from "../charts/frame";
import type { Axis, Range } from "../charts/scales";
import type { Dimension } from "./dimensions";

const [TOP, BOTTOM, SIDE] = [30, 10, 60];
const LEAST_GAP = 90;

/** How a sweep's charts draw a run, and link it with the other views. */
export interface Marks {
  rows: Row[];
  colorOf: (row: Row) => string;
  labelOf: (row: Row) => string;
  isDimmed: (row: Row) => boolean;
  onFocus: (id?: string) => void;
}

export function markProps(row: Row, marks: Marks) {
  return {
    class: `mark ${marks.isDimmed(row) ? "dimmed" : ""}`,
    style: { color: marks.colorOf(row) },
    onPointerEnter: () => marks.onFocus(row.id),
    onPointerLeave: () => marks.onFocus(),
    onClick: () => navigate(`/runs/${row.id}`),
  };
}

interface ParallelProps {
  marks: Marks;
  dimensions: Dimension[];
  brushOf: (column: string) => Range | undefined;
  onBrush: (column: string, range?: Range) => void;
}

export function Parallel({ marks, dimensions, brushOf, onBrush }: ParallelProps) {
  const { ref, width, height } = useSize();
  const gap = (width - 2 * SIDE) / Math.max(1, dimensions.length - 1);
  const poles = dimensions.map((dimension, index) => ({
    dimension,
    left: SIDE + index * gap,
    axis: dimension.axis([height - BOTTOM, TOP], 36),
  }));

  function path(row: Row): string {
    let before: number | undefined;
    const pieces = poles.map(({ dimension, left, axis }) => {
      const top = axis.place(dimension.numberOf(row));
      const [from, middle] = [before, left - gap / 2];
      before = Number.isFinite(top) ? top : undefined;
      if (before === undefined) return "";
      return from === undefined
        ? `M${left},${top}`
        : `C${middle},${from} ${middle},${top} ${left},${top}`;
    });
    return pieces.join("");
  }

  return (
    <div class="scroll" tabIndex={0}>
      <div ref={ref} class="chart still" style={{ minWidth: `${dimensions.length * LEAST_GAP}px` }}>
        {width > 0 && (
          <svg
            role="img"
            aria-label={`Parallel coordinates of ${dimensions.map(({ column }) => bare(column)).join(", ")}`}
          >
            {marks.rows.map((row) => (
              <path key={row.id} d={path(row)} {...markProps(row, marks)}>
                <title>{marks.labelOf(row)}</title>
              </path>
            ))}
            {poles.map(({ dimension: { column }, left, axis }) => (
              <Pole
                key={column}
                title={bare(column)}
                outward={left > width - SIDE - 1 ? 1 : -1}
                left={left}
                bottom={height - BOTTOM}
                axis={axis}
                brush={brushOf(column)}
                onBrush={(range) => onBrush(column, range)}
              />
            ))}
          </svg>
        )}
      </div>
    </div>
  );
}

interface PoleProps {
  title: string;
  left: number;
  bottom: number;
  /** The side that the labels go on: -1 is the left. */
  outward: number;
  axis: Axis;
  brush?: Range;
  onBrush: (range?: Range) => void;
}

function Pole({ title, left, bottom, outward, axis, brush, onBrush }: PoleProps) {
  const valueAt = (pixel: number) => Number(axis.valueAt(pixel).toPrecision(6));
  const drag = useDrag(
    (event) => pointIn(event, (event.currentTarget as SVGElement).ownerSVGElement as Element).y,
    (span) => onBrush(span && [valueAt(span[1]), valueAt(span[0])]),
  );
  const span = drag.span ?? (brush && ([axis.place(brush[1]), axis.place(brush[0])] as Range));
  return (
    <g class="grid pole" transform={`translate(${left})`}>
      <text class="name" y={14} text-anchor="middle">
        {title}
      </text>
      <line class="edge" y1={TOP} y2={bottom} />
      {axis.ticks.map(({ at, text }) => (
        <g key={at}>
          <line class="edge" x1={4 * outward} y1={at} y2={at} />
          <text x={8 * outward} y={at + 4} text-anchor={outward > 0 ? "start" : "end"}>
            {text}
          </text>
        </g>
      ))}
      {span && <rect class="brush" x={-7} width={14} y={span[0]} height={span[1] - span[0]} />}
      <rect class="handle" x={-12} width={24} y={TOP} height={bottom - TOP} {...drag.handlers} />
    </g>
  );
}

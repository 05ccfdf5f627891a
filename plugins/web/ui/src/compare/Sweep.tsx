/** Which parameters led to which result: parallel coordinates and a scatter. */
import type { Row, Table } from "../api/types";
import { rangeOf, useView } from "../app/address";
import { bare, rounded } from "../app/format";
import { Grid, gutterFor, useSize } from "../charts/frame";
import { heat, type Range } from "../charts/scales";
import { Select } from "../parts/forms";
import { Card } from "../parts/layout";
import { type Dimension, dimensionOf, distinctValues, shareOf } from "./dimensions";
import { type Marks, markProps, Parallel } from "./Parallel";
import type { Subject } from "./subjects";

type View = ReturnType<typeof useView>[0];

/** Whether a run lies within every range that was dragged out on an axis. */
export function brushFilter({ runs, columns }: Table, view: View): (row: Row) => boolean {
  const tests = [...columns.params, ...columns.metrics].flatMap((column) => {
    const range = rangeOf(view[`brush.${column}`]);
    if (!range) return [];
    const { numberOf } = dimensionOf(column, runs);
    return (row: Row) => numberOf(row) >= range[0] && numberOf(row) <= range[1];
  });
  return (row) => tests.every((test) => test(row));
}

interface SweepProps {
  table: Table;
  shown: Subject[];
  focus?: string;
  onFocus: (id?: string) => void;
}

export function Sweep({ table: { runs, columns }, shown, focus, onFocus }: SweepProps) {
  const [view, change] = useView();
  const pick = (offered: string[], wanted?: string) => offered.find((column) => column === wanted);
  const richness = (column: string) => (column === "seed" ? 0 : distinctValues(runs, column));
  const [richest] = columns.params.toSorted((a, b) => richness(b) - richness(a));
  const param = pick(columns.params, view.param) ?? richest;
  const result = pick(columns.metrics, view.result) ?? columns.metrics[0];
  if (!param || !result) return null;

  const [across, up] = [dimensionOf(param, runs), dimensionOf(result, runs)];
  const share = shareOf(up);
  const labels = new Map(shown.map(({ run, label }) => [run.id, label]));
  const marks: Marks = {
    rows: runs,
    colorOf: (row) => (Number.isFinite(share(row)) ? heat(share(row)) : "var(--muted)"),
    labelOf: (row) =>
      `${labels.get(row.id) ?? row.id}\n${bare(result)} ${rounded(row.values[result])}`,
    isDimmed: (row) => (focus ? row.id !== focus : !labels.has(row.id)),
    onFocus,
  };
  const brushes = Object.keys(view).filter((name) => name.startsWith("brush."));
  const clear = brushes.length > 0 && (
    <button
      type="button"
      onClick={() => change(Object.fromEntries(brushes.map((name) => [name, null])))}
    >
      Clear ranges
    </button>
  );
  const options = (offered: string[]) =>
    offered.map((column): [string, string] => [column, bare(column)]);
  const choices = (
    <>
      <Select
        label="Parameter"
        value={param}
        options={options(columns.params)}
        onChoose={(column) => change({ param: column })}
      />
      <Select
        label="Result"
        value={result}
        options={options(columns.metrics)}
        onChoose={(column) => change({ result: column })}
      />
    </>
  );
  const others = columns.metrics.filter(
    (column) => column !== result && (columns.metrics.length < 5 || view[`brush.${column}`]),
  );
  return (
    <div class="split">
      <Card title="Parallel coordinates" hint="Drag along an axis to filter" tools={clear}>
        <Parallel
          marks={marks}
          dimensions={[...columns.params, ...others, result].map((column) =>
            dimensionOf(column, runs),
          )}
          brushOf={(column) => rangeOf(view[`brush.${column}`])}
          onBrush={(column, range) => change({ [`brush.${column}`]: range?.join(",") })}
        />
      </Card>
      <Card title="Scatter" tools={choices}>
        <Scatter marks={marks} across={across} up={up} />
      </Card>
    </div>
  );
}

function Scatter({ marks, across, up }: { marks: Marks; across: Dimension; up: Dimension }) {
  const { ref, width, height } = useSize();
  const down: Range = [height - 32, 14];
  const y = up.axis(down, 36);
  const sideways: Range = [gutterFor(y) + 8, width - 28];
  const x = across.axis(sideways, 80);
  return (
    <div ref={ref} class="chart still">
      {width > 0 && (
        <svg role="img" aria-label={`${bare(up.column)} against ${bare(across.column)}`}>
          <Grid x={x} y={y} across={sideways} down={down} />
          {marks.rows.map((row) => {
            const [cx, cy] = [x.place(across.numberOf(row)), y.place(up.numberOf(row))];
            return (
              Number.isFinite(cx + cy) && (
                <circle key={row.id} cx={cx} cy={cy} r={5.5} {...markProps(row, marks)}>
                  <title>{marks.labelOf(row)}</title>
                </circle>
              )
            );
          })}
        </svg>
      )}
    </div>
  );
}

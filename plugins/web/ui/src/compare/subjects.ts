import type { Table } from "../api/types";
import { bare, exact, shortId } from "../app/format";
import { colorOf } from "../charts/scales";
import type { Subject } from "./Curves";

const LABEL_PARAMS = 3;

/** Runs named by what sets them apart. Colours follow `order`, so that sorting keeps them. */
export function subjectsOf({ runs, columns }: Table, order?: string[]): Subject[] {
  const ids = order ?? runs.map((run) => `${run.created_at} ${run.id}`).sort();
  const settings = runs.map(({ values }) =>
    columns.params
      .filter((column) => column in values)
      .slice(0, LABEL_PARAMS)
      .map((column) => `${bare(column)}=${exact(values[column])}`)
      .join(" "),
  );
  const distinct = new Set(settings).size === runs.length && settings.every(Boolean);
  return runs.map((run, index) => ({
    run,
    label: `${distinct ? "" : shortId(run.id)} ${settings[index]}`.trim(),
    color: colorOf(ids.findIndex((id) => id.endsWith(run.id))),
  }));
}

import { BUSY_POLL_MS, useQuery } from "../api/hooks";
import type { Run, Table } from "../api/types";
import { bare, exact, shortId } from "../app/format";
import { colorOf } from "../charts/scales";

const LABEL_PARAMS = 3;

/** A run as charts show it. */
export interface Subject {
  run: Run;
  label: string;
  color: string;
}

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

/** A run that ends changes the revision, so its last points are always read. */
export function useRunQuery<T>(
  subjects: Subject[],
  key: unknown,
  load: (ids: string[]) => Promise<T>,
) {
  const runs = subjects.map(({ run }) => run).sort((a, b) => a.id.localeCompare(b.id));
  const ids = runs.map((run) => run.id);
  const pollMs = () => runs.some((run) => run.status === "running") && BUSY_POLL_MS;
  const revision = runs.map((run) => run.id + run.status).join();
  return useQuery(key, () => load(ids), { pollMs, revision });
}

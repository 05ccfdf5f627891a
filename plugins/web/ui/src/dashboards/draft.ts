/** An editor's copy of a dashboard, and its way to the engine. */
import { stringify } from "lossless-json";
import { useEffect, useState } from "preact/hooks";
import { ApiError } from "../api/client";
import { type Dashboard, dashboards } from "./api";
import { settled } from "./layout";

interface Copies {
  /** As the engine last gave it. */
  saved: Dashboard;
  edited: Dashboard;
}

/** Edits outlast a visit to another page, though not the tab. */
const unsaved = new Map<string, Copies>();
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

function copiesOf(dashboard: Dashboard): Copies {
  const tidy = { ...dashboard, widgets: settled(dashboard.widgets) };
  return { saved: tidy, edited: tidy };
}

export function useDraft(opened: Dashboard) {
  const { name } = opened;
  const [copies, setCopies] = useState(() => unsaved.get(name) ?? copiesOf(opened));
  const [state, setState] = useState({ busy: false, error: "", stale: false });
  const { saved, edited } = copies;
  const dirty = stringify(saved) !== stringify(edited);
  useEffect(() => {
    if (dirty) unsaved.set(name, copies);
    else unsaved.delete(name);
  }, [copies]);

  /** Take on what a request answers. Resolves to whether it was accepted. */
  async function attempt(request: () => Promise<Dashboard>): Promise<boolean> {
    setState({ ...state, busy: true });
    try {
      setCopies(copiesOf(await request()));
      unsaved.delete(name);
      setState({ busy: false, error: "", stale: false });
      return true;
    } catch (error) {
      const stale = error instanceof ApiError && error.status === 409;
      setState({ busy: false, error: stale ? "" : (error as Error).message, stale });
      return false;
    }
  }

  const newest = () => dashboards.get(name, true);
  return {
    ...state,
    dashboard: edited,
    dirty,
    edit: (changes: Partial<Dashboard>) =>
      setCopies((old) => ({ ...old, edited: { ...old.edited, ...changes } })),
    forget: () => unsaved.delete(name),
    save: () => attempt(() => dashboards.save(edited)),
    publish: () => attempt(async () => dashboards.publish(await dashboards.save(edited))),
    discard: () =>
      attempt(() => (saved.has_draft && saved.published ? dashboards.discard(saved) : newest())),
    takeTheirs: () => attempt(newest),
    keepMine: () =>
      attempt(async () => {
        const { version, updated_at } = await newest();
        return dashboards.save({ ...edited, version, updated_at });
      }),
  };
}

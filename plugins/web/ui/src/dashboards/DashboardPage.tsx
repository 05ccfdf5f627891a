import { Pencil } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { IDLE_POLL_MS, useQuery, useRights } from "../api/hooks";
import { href, listOf, useView } from "../app/address";
import { unique } from "../app/values";
import { CopyButton, PageHeading } from "../parts/layout";
import { Empty, Loaded } from "../parts/states";
import { type Dashboard, dashboards } from "./api";
import { Board, ShownRuns, Tile } from "./Board";
import { Editor } from "./Editor";
import { inReadingOrder, settled } from "./layout";
import { SourcesContext, useSourcesOf } from "./sources";

export function DashboardPage({ name }: { name: string }) {
  const [view] = useView();
  const editing = useRights().mayChange && Boolean(view.edit);
  const ids = unique(listOf(view.runs));
  return <Page key={`${editing} ${ids}`} name={name} ids={ids} editing={editing} />;
}

function Page({ name, ids, editing }: { name: string; ids: string[]; editing: boolean }) {
  // A panel on a wall follows what is published. An editor keeps the copy that it opened.
  const query = useQuery(name, () => dashboards.get(name, editing), {
    pollMs: () => !editing && IDLE_POLL_MS,
  });
  const Shown = editing ? Editor : View;
  return (
    <>
      {query.error && !query.data && <PageHeading under="Dashboards" title={name} />}
      <Loaded query={query}>{(dashboard) => <Shown dashboard={dashboard} ids={ids} />}</Loaded>
    </>
  );
}

function View({ dashboard, ids }: { dashboard: Dashboard; ids: string[] }) {
  const { name, title, columns, has_draft, published } = dashboard;
  const { mayChange } = useRights();
  const widgets = useMemo(() => inReadingOrder(settled(dashboard.widgets)), [dashboard]);
  const sources = useSourcesOf(widgets, ids);
  const path = `/dashboards/${name}`;
  const draft = published ? "has a draft" : "not published";
  return (
    <>
      <PageHeading
        under="Dashboards"
        title={title || name}
        detail={has_draft && <span class="tag">{draft}</span>}
      >
        {ids.length > 0 && (
          <>
            <a class="button" href={path}>
              Show current values
            </a>
            <CopyButton label="Copy link" text={location.href} />
          </>
        )}
        {mayChange && (
          <a class="button" href={href(path, { runs: ids.join(), edit: 1 })}>
            <Pencil /> Edit
          </a>
        )}
      </PageHeading>
      <Loaded query={sources}>
        {(found) => (
          <SourcesContext.Provider value={found}>
            <ShownRuns asked={ids.length} />
            {!widgets.length && (
              <Empty title="This dashboard is empty">
                {mayChange && "Press Edit to add widgets."}
              </Empty>
            )}
            <Board columns={columns}>
              {widgets.map((widget) => (
                <Tile key={widget.id} widget={widget} />
              ))}
            </Board>
          </SourcesContext.Provider>
        )}
      </Loaded>
    </>
  );
}

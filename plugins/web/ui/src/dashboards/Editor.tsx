import { Undo2 } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { useView } from "../app/address";
import { Confirm, Field, Select } from "../parts/forms";
import { Card, PageHeading } from "../parts/layout";
import { Empty, Loaded, Notice } from "../parts/states";
import type { Dashboard, Widget } from "./api";
import { Board, ShownRuns, Tile } from "./Board";
import { titleOf } from "./bindings";
import { useDraft } from "./draft";
import { Handles, KEYS_HINT } from "./Handles";
import { KINDS } from "./kinds";
import { boxOf, MOST_COLUMNS, regridded, settled } from "./layout";
import { Palette } from "./Palette";
import { Settings } from "./Settings";
import { SourcesContext, useSourcesOf } from "./sources";
import "./editor.css";

/** The engine names a widget by its place in the document; a person knows it by its title. */
function explained(error: string, widgets: Widget[]) {
  const faulty = [...error.matchAll(/widgets\[(\d+)\]/g)].map(([, at]) => widgets[Number(at)]?.id);
  const text = error.replace(/widgets\[(\d+)\]\.(config\.?)?/g, (path, at) => {
    const widget = widgets[Number(at)];
    return widget ? `“${titleOf(widget)}”, ` : path;
  });
  return { faulty, text };
}

function Columns(props: { dashboard: Dashboard; onChange: (changes: Partial<Dashboard>) => void }) {
  const { columns, widgets } = props.dashboard;
  // Arrow keys pass through every count. Each is scaled from the first, so that no rounding adds up.
  const scaled = useRef<{ widgets: Widget[]; columns: number; to: Widget[] }>(undefined);
  function choose(count: string) {
    const from = scaled.current?.to === widgets ? scaled.current : { widgets, columns };
    scaled.current = { ...from, to: regridded(from.widgets, from.columns, Number(count)) };
    props.onChange({ columns: Number(count), widgets: scaled.current.to });
  }
  const counts = Array.from({ length: MOST_COLUMNS }, (_, index) => String(index + 1));
  return <Select label="Columns" value={String(columns)} options={counts} onChoose={choose} />;
}

export function Editor({ dashboard: opened, ids }: { dashboard: Dashboard; ids: string[] }) {
  const draft = useDraft(opened);
  const { dashboard, dirty, busy, edit } = draft;
  const { widgets, has_draft, published } = dashboard;
  const [, change] = useView();
  const [chosenId, choose] = useState("");
  const [asking, setAsking] = useState<"discard" | "close">();
  const [lastRemoved, setRemoved] = useState<Widget>();
  const removed = widgets.some(({ id }) => id === lastRemoved?.id) ? undefined : lastRemoved;
  const [sent, setSent] = useState(widgets);
  const sources = useSourcesOf(widgets, ids);
  const messages = sources.data?.messages ?? [];
  const chosen = widgets.find(({ id }) => id === chosenId);
  const refusal = explained(draft.error, sent);
  const close = () => change({ edit: null }, { replace: false });

  function add(widget: Widget) {
    edit({ widgets: settled([...widgets, widget], { id: widget.id, box: boxOf(widget) }) });
    choose(widget.id);
    requestAnimationFrame(() =>
      document.querySelector(".mover[aria-pressed=true]")?.scrollIntoView({ block: "nearest" }),
    );
  }
  function remove(widget: Widget) {
    edit({ widgets: widgets.filter((other) => other !== widget) });
    setRemoved(widget);
  }
  const update = (widget: Widget) =>
    edit({ widgets: widgets.map((other) => (other.id === widget.id ? widget : other)) });
  const sending = (request: () => Promise<unknown>) => () => {
    const mistyped = document.querySelector<HTMLElement>("aside [aria-invalid=true]");
    if (mistyped) return mistyped.focus();
    setSent(widgets);
    request();
  };

  const standing = dirty ? "unsaved changes" : has_draft ? "draft saved" : "as published";
  const box = chosen && boxOf(chosen);
  return (
    <>
      <PageHeading
        under="Dashboards"
        title={dashboard.title || dashboard.name}
        detail={
          <span class={`tag ${dirty ? "warning" : ""}`} role="status">
            {standing}
          </span>
        }
      >
        <button type="button" onClick={() => (dirty ? setAsking("close") : close())}>
          Close
        </button>
        <button
          type="button"
          class="danger"
          disabled={busy || !(dirty || (has_draft && published))}
          onClick={() => setAsking("discard")}
        >
          Discard
        </button>
        <button type="button" disabled={busy || !dirty} onClick={sending(draft.save)}>
          Save draft
        </button>
        <button
          type="button"
          class="primary"
          disabled={busy || !(dirty || has_draft)}
          onClick={sending(async () => (await draft.publish()) && close())}
        >
          Publish
        </button>
      </PageHeading>
      <Notice>{refusal.text}</Notice>
      <Notice
        action={
          <span class="row">
            <button type="button" onClick={draft.takeTheirs}>
              Load theirs
            </button>
            <button type="button" class="danger" onClick={sending(draft.keepMine)}>
              Save mine over it
            </button>
          </span>
        }
      >
        {draft.stale &&
          "Someone else changed this dashboard after you opened it, so nothing was saved. Loading theirs drops your changes."}
      </Notice>
      <Palette {...{ dashboard, messages, busy }} onAdd={add}>
        {removed && (
          <button type="button" class="end" onClick={() => add(removed)}>
            <Undo2 /> Bring back {titleOf(removed)}
          </button>
        )}
      </Palette>
      {/* An edit made while saving would be replaced by the engine's answer. */}
      <div class="arranging" inert={busy}>
        <div class="stack">
          <Loaded query={sources}>
            {(found) => (
              <SourcesContext.Provider value={found}>
                {ids.length > 0 && <ShownRuns asked={ids.length} />}
                {!widgets.length && (
                  <Empty title="No widgets yet">Add one from the row above.</Empty>
                )}
                <Board columns={dashboard.columns}>
                  {widgets.map((widget) => (
                    <Tile
                      key={widget.id}
                      widget={widget}
                      class={refusal.faulty.includes(widget.id) ? "faulty" : ""}
                    >
                      <Handles
                        {...{ widget, dashboard }}
                        chosen={widget === chosen}
                        onChoose={() => choose(widget.id)}
                        onArrange={(arranged) => edit({ widgets: arranged })}
                        onRemove={() => remove(widget)}
                      />
                    </Tile>
                  ))}
                </Board>
              </SourcesContext.Provider>
            )}
          </Loaded>
        </div>
        <aside class="stack">
          {chosen && box && (
            <Card
              title={`${KINDS[chosen.type].name} settings`}
              tools={
                <button type="button" class="danger" onClick={() => remove(chosen)}>
                  Remove
                </button>
              }
            >
              <Settings
                key={`${chosen.id} ${dashboard.version}`}
                widget={chosen}
                messages={messages}
                onChange={update}
              />
              <footer class="muted" aria-live="polite">
                Column {box.x + 1}, row {box.y + 1}, {box.w} wide, {box.h} high
              </footer>
            </Card>
          )}
          <Card title="Dashboard">
            <div class="settings">
              <Field
                label="Dashboard title"
                value={dashboard.title}
                placeholder={dashboard.name}
                onText={(title) => edit({ title })}
              />
              <Columns dashboard={dashboard} onChange={edit} />
              <small id={KEYS_HINT} class="muted">
                Click a widget for its settings. Drag it to move it, and its corner to resize it.
                Arrow keys move it too, with Shift they resize it, and Delete removes it.
              </small>
            </div>
          </Card>
        </aside>
      </div>
      {asking === "discard" && (
        <Confirm
          question="Discard your changes?"
          verb="Discard"
          onConfirm={draft.discard}
          onClose={() => setAsking(undefined)}
        >
          {published
            ? "The dashboard goes back to what is published."
            : "The draft goes back to what was saved."}
        </Confirm>
      )}
      {asking === "close" && (
        <Confirm
          question="Close without saving?"
          verb="Close"
          onConfirm={() => {
            draft.forget();
            close();
          }}
          onClose={() => setAsking(undefined)}
        >
          The changes that you have not saved are lost.
        </Confirm>
      )}
    </>
  );
}

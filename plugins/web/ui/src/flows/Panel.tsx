/** The frame beside the canvas: tabs over one part of the flow, and the saving of it. */
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { useRights } from "../api/hooks";
import { useView } from "../app/address";
import { counted } from "../app/format";
import { Notice } from "../parts/states";
import type { Activity } from "./activity";
import { Difference } from "./Code";
import type { Edit } from "./edits";
import type { Flow, Kind } from "./types";

/** What the parts of a flow's page work on. */
export interface Scene {
  flow: Flow;
  kinds: Kind[];
  activity: Activity;
  reload: () => Promise<Flow>;
}

export interface Tab {
  name: string;
  body: ComponentChildren;
  /** How the paths of its fields start, so that it can tell of their mistakes. */
  fields?: string[];
}

interface PanelProps<T, F> {
  title: string;
  tools?: ComponentChildren;
  notices?: ComponentChildren;
  tabs: Tab[];
  edit: Edit<T, F>;
  onSaved?: (value: T) => void;
}

export function Panel<T, F>({ title, tools, notices, tabs, edit, onSaved }: PanelProps<T, F>) {
  const [view, change] = useView();
  const { mayChange } = useRights();
  const id = useId();
  const shown = tabs.find(({ name }) => name.toLowerCase() === view.tab) ?? tabs[0];
  const mistaken = tabs.filter(({ fields = [] }) =>
    [...edit.mistakes.keys()].some((path) => fields.includes(path.split(".")[0] ?? "")),
  );

  function save() {
    if (!edit.dirty || edit.busy || edit.conflict) return;
    if (!edit.mistakes.size) return edit.save(onSaved);
    if (shown && !mistaken.includes(shown)) change({ tab: mistaken[0]?.name.toLowerCase() });
    requestAnimationFrame(() =>
      document.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(),
    );
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  }

  return (
    <section class="card flow-panel" aria-labelledby={id} onKeyDown={onKeyDown}>
      <header>
        <h2 id={id} class="clip">
          {title}
        </h2>
        <div class="row end">{tools}</div>
      </header>
      <nav aria-label={`Parts of ${title}`}>
        {tabs.map((tab) => (
          <button
            key={tab.name}
            type="button"
            class={mistaken.includes(tab) ? "invalid" : ""}
            aria-current={tab === shown}
            onClick={() => change({ tab: tab.name.toLowerCase() })}
          >
            {tab.name}
          </button>
        ))}
      </nav>
      <div class="body" tabIndex={0}>
        {edit.conflict && <Conflict edit={edit} {...edit.conflict} />}
        {notices}
        {shown?.fields ? (
          <fieldset key={shown.name} disabled={!mayChange}>
            {shown.body}
          </fieldset>
        ) : (
          shown?.body
        )}
      </div>
      <Notice>{!edit.conflict && edit.error}</Notice>
      {mayChange && (edit.dirty || shown?.fields) && (
        <footer class="toolbar">
          <output class={edit.mistakes.size ? "invalid" : "muted"}>
            {edit.mistakes.size > 0 && `${counted(edit.mistakes.size, "field")} to correct`}
            {!edit.mistakes.size && (edit.dirty ? "Not saved" : "Saved")}
          </output>
          <div class="row end">
            <button type="button" disabled={!edit.dirty || edit.busy} onClick={edit.revert}>
              Revert
            </button>
            <button
              type="button"
              class="primary"
              disabled={!edit.dirty || edit.busy || Boolean(edit.conflict)}
              onClick={save}
            >
              Save to draft
            </button>
          </div>
        </footer>
      )}
    </section>
  );
}

function Conflict<T, F>({
  edit,
  theirs,
  mine,
}: {
  edit: Edit<T, F>;
  theirs: string;
  mine: string;
}) {
  return (
    <section class="conflict" aria-label="Conflict">
      <Notice>
        {`This was ${theirs ? "changed" : "removed"} elsewhere while you edited it, and your version is not saved. Theirs is struck out below, and yours is green.`}
      </Notice>
      <Difference label="Theirs and yours" before={theirs} after={mine} />
      <div class="row end">
        <button type="button" onClick={edit.revert}>
          Take theirs
        </button>
        <button type="button" onClick={edit.keepMine}>
          Keep mine
        </button>
      </div>
    </section>
  );
}

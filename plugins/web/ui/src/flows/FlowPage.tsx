import { Plus } from "lucide-preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { IDLE_POLL_MS, useQuery, useRights } from "../api/hooks";
import { navigate, useView } from "../app/address";
import { shortId } from "../app/format";
import { Time } from "../parts/layout";
import { Status } from "../parts/Status";
import { Empty, Loaded, Notice } from "../parts/states";
import { AddNode } from "./AddNode";
import { useActivity } from "./activity";
import { flows } from "./api";
import { Canvas } from "./Canvas";
import { NodeStatus } from "./Cards";
import { type Card, draw } from "./drawing";
import { useUnsaved } from "./edits";
import { FlowHeading, FlowName } from "./FlowHeading";
import { FlowPanel } from "./FlowPanel";
import { NodePanel } from "./NodePanel";
import type { Scene } from "./Panel";
import type { Flow, FlowNode } from "./types";
import "./flows.css";

const MOST_SUGGESTIONS = 20;

export function FlowPage({ name }: { name: string }) {
  const [flow, setFlow] = useState<Flow>();
  const turns = useRef({ asked: 0, shown: 0 }).current;

  async function reload() {
    const turn = ++turns.asked;
    const fresh = await flows.get(name);
    // A slow answer must not undo, on screen, a change that was saved meanwhile.
    if (turn < turns.shown) return fresh;
    turns.shown = turn;
    setFlow((old) =>
      old?.revision === fresh.revision ? { ...fresh, definition: old.definition } : fresh,
    );
    return fresh;
  }

  const query = useQuery(name, () => Promise.all([flows.kinds(), reload()]), {
    pollMs: () => IDLE_POLL_MS,
  });
  return (
    <>
      {query.error && !query.data && (
        <div class="heading">
          <FlowName name={name} />
        </div>
      )}
      <Loaded query={query}>
        {([kinds]) => flow && <Workbench flow={flow} kinds={kinds} reload={reload} />}
      </Loaded>
    </>
  );
}

function Workbench(props: Omit<Scene, "activity">) {
  const { flow } = props;
  const { name, nodes } = flow.definition;
  const [view, change] = useView();
  const scene = { ...props, activity: useActivity(flow, view.run) };
  const { activity } = scene;
  const drawing = useMemo(() => draw(flow.definition), [flow.definition]);
  const unsaved = useUnsaved(name);
  const { mayChange } = useRights();
  const [adding, setAdding] = useState(false);
  const ids = useMemo(() => new Set(nodes.map(({ id }) => id)), [nodes]);
  // A node that was removed elsewhere stays within reach while it has unsaved changes.
  const chosen =
    view.node && (ids.has(view.node) || unsaved.includes(view.node)) ? view.node : undefined;
  const orphans = unsaved.filter((id) => id && id !== chosen && !ids.has(id));

  function choose({ node, message = "" }: Card) {
    if (node) return change({ node: node.id });
    if (message.includes(".")) return navigate(`/flows/${message.split(".")[0]}`);
    change({ node: null, tab: null });
    requestAnimationFrame(() =>
      document
        .getElementById(`post-${message}`)
        ?.closest("form")
        ?.querySelector<HTMLElement>("input, select, textarea")
        ?.focus(),
    );
  }

  return (
    <>
      <FlowHeading {...scene} />
      <Notice>{activity.error?.message}</Notice>
      {orphans.map((id) => (
        <Notice
          key={id}
          tone="warning"
          action={
            <button type="button" onClick={() => change({ node: id })}>
              Open
            </button>
          }
        >
          {`Node '${id}' is gone from the draft, and you have unsaved changes to it.`}
        </Notice>
      ))}
      <div class={`flow-bench ${chosen && view.tab === "source" ? "coding" : ""}`}>
        <div class="card">
          <header>
            <Showing {...scene} />
            <div class="row end">
              {nodes.length > 1 && <Finder nodes={nodes} onFind={(node) => change({ node })} />}
              {mayChange && (
                <button type="button" onClick={() => setAdding(true)}>
                  <Plus /> Add node
                </button>
              )}
            </div>
          </header>
          {drawing.boxes.length ? (
            <Canvas
              flow={flow}
              drawing={drawing}
              activity={activity}
              chosen={chosen}
              unsaved={unsaved}
              onChoose={choose}
            />
          ) : (
            <Empty title="No nodes yet">Nodes are wired by the names of their messages.</Empty>
          )}
        </div>
        {chosen ? <NodePanel key={chosen} id={chosen} {...scene} /> : <FlowPanel {...scene} />}
      </div>
      {adding && <AddNode {...scene} onClose={() => setAdding(false)} />}
    </>
  );
}

/** Whose states and values are on the graph. */
function Showing({ flow, activity: { run, live } }: Scene) {
  const [view, change] = useView();
  const { mode, version } = flow.definition;
  const older = run && run.flow_version !== Number(version) && `version ${run.flow_version}`;
  return (
    <section class="row" aria-label="Showing">
      {live && <NodeStatus status={live.active ? "active" : "stopped"} />}
      {live && (
        <span class="muted">
          {live.reason || (flow.has_draft && "Values are the published flow's.")}
        </span>
      )}
      {run && (
        <>
          <Status status={run.status} reason={run.status_reason} />
          <a href={`/runs/${run.id}`}>
            {view.run ? "Run" : "Latest run"} <span class="id">{shortId(run.id)}</span>
          </a>
          {(run.draft || older) && <span class="tag">{older || "of the draft"}</span>}
          <span class="muted">
            <Time moment={run.created_at} />
          </span>
        </>
      )}
      {view.run && (
        <button type="button" onClick={() => change({ run: null })}>
          {mode === "live" ? "Show live" : "Follow latest"}
        </button>
      )}
    </section>
  );
}

function Finder({ nodes, onFind }: { nodes: FlowNode[]; onFind: (id: string) => void }) {
  const [text, setText] = useState("");
  const matches = nodes.filter(({ id }) => id.includes(text.trim().toLowerCase()));
  function find(event: Event) {
    event.preventDefault();
    const found = matches.find(({ id }) => id === text) ?? matches[0];
    if (found && text) onFind(found.id);
  }
  return (
    <form onSubmit={find}>
      <input
        type="search"
        list="flow-nodes"
        aria-label="Find a node"
        placeholder="Find a node"
        aria-invalid={!matches.length}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onChange={() => matches.some(({ id }) => id === text) && onFind(text)}
      />
      <datalist id="flow-nodes">
        {matches.slice(0, MOST_SUGGESTIONS).map(({ id }) => (
          <option key={id} value={id} />
        ))}
      </datalist>
    </form>
  );
}

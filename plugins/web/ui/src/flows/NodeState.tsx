/** What a node is doing or did: its status, error, values and logs. */
import { Zap } from "lucide-preact";
import { useChange, useRights } from "../api/hooks";
import type { Value } from "../api/types";
import { counted, duration } from "../app/format";
import { Notice } from "../parts/states";
import { Output } from "../run/Nodes";
import { ValueList } from "../run/ValueList";
import { type Activity, useReadings } from "./activity";
import { flows } from "./api";
import { NodeStatus } from "./Cards";
import type { Scene } from "./Panel";
import { type FlowNode, qualified } from "./types";

export function NodeState({ flow, activity, node }: Scene & { node: FlowNode }) {
  const { name } = flow.definition;
  const state = activity.nodes.get(node.id);
  const { mayChange } = useRights();
  const { attempt, busy, error } = useChange();
  const { executions, dropped, duration_ms } = state ?? {};
  const facts = [
    executions !== undefined && counted(executions, "execution"),
    dropped && `${dropped.toLocaleString("en")} dropped`,
    duration_ms && duration(duration_ms),
  ];
  const absence = activity.run
    ? "It has not started in this run."
    : activity.live
      ? "It is not in the published flow."
      : "It has not run yet.";
  return (
    <>
      <div class="toolbar">
        {state ? <NodeStatus status={state.status} /> : <span class="muted">{absence}</span>}
        <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
        {mayChange && state && activity.live?.active && (
          <button
            type="button"
            class="end"
            disabled={busy}
            onClick={() => attempt(() => flows.trigger(name, node.id))}
          >
            <Zap /> Trigger
          </button>
        )}
      </div>
      <Notice>{error}</Notice>
      <Notice>{state?.error && <span class="verbatim">{state.error}</span>}</Notice>
      <Notice tone="warning">{state?.notice}</Notice>
      {state?.traceback !== state?.error && <Text title="Traceback" text={state?.traceback} />}
      <Text title="Logs" text={state?.logs} />
      <Values title="Provides" flow={name} messages={node.provides} activity={activity} />
      <Values title="Requires" flow={name} messages={node.requires} activity={activity} />
    </>
  );
}

function Text({ title, text }: { title: string; text?: string }) {
  if (!text) return null;
  return (
    <div class="entries">
      <h3>{title}</h3>
      <Output label={title} text={text} />
    </div>
  );
}

interface ValuesProps {
  title: string;
  flow: string;
  messages: { name: string }[];
  activity: Activity;
}

export function Values({ title, flow, messages, activity }: ValuesProps) {
  const readingOf = useReadings(activity);
  function shown(name: string): Value {
    const reading = readingOf(qualified(flow, name));
    if (reading?.value === undefined) return reading ? "not shown here" : "–";
    return reading.value;
  }
  if (!messages.length) return null;
  return (
    <section class="readings" aria-label={title}>
      <h3>{title}</h3>
      <ValueList
        values={Object.fromEntries(messages.map(({ name }) => [name, shown(name)]))}
        empty=""
      />
    </section>
  );
}

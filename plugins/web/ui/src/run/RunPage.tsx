import { CopyPlus } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import { BUSY_POLL_MS, useQuery, useRights } from "../api/hooks";
import { type Action, isPending, type Outcome, type RunDetail } from "../api/types";
import { href, navigate } from "../app/address";
import { duration, elapsedMs, shortId } from "../app/format";
import { colorOf } from "../charts/scales";
import { Resume } from "../checkpoints/Resume";
import { Curves } from "../compare/Curves";
import { OpenInDashboard } from "../dashboards/OpenInDashboard";
import { ImageSteps } from "../images/ImageSteps";
import { Card, PageHeading, Time } from "../parts/layout";
import { Status } from "../parts/Status";
import { Loaded, Notice } from "../parts/states";
import { Provenance } from "../provenance/Provenance";
import { Annotations } from "../query/Annotations";
import { Actions } from "../runs/actions";
import { Usage } from "../usage/Usage";
import { Artifacts } from "./Artifacts";
import { Nodes } from "./Nodes";
import { ValueList } from "./ValueList";

const FLOW_DELETED = "The flow was deleted, so there is nothing to run this against.";

export function RunPage({ id }: { id: string }) {
  const query = useQuery(id, () => api.run(id), {
    follows: (run) => run.startsWith(id),
    pollMs: (run) => isPending(run) && BUSY_POLL_MS,
  });
  return (
    <>
      {query.error && !query.data && <PageHeading under="Runs" title={shortId(id)} />}
      <Loaded query={query}>{(run) => <Details run={run} />}</Loaded>
    </>
  );
}

function afterAction(action: Action, { failed, runs }: Outcome) {
  if (failed.length) return;
  if (action === "retry") navigate(`/runs/${runs[0]?.id}`);
  if (action === "delete") navigate("/runs", { replace: true });
}

function Details({ run }: { run: RunDetail }) {
  const [problem, setProblem] = useState("");
  const { mayChange } = useRights();
  const subjects = useMemo(() => [{ run, label: shortId(run.id), color: colorOf(0) }], [run]);
  const failed = run.status === "error" || run.status === "abandoned";
  const badges = (
    <>
      <Status status={run.status} />
      {run.flow_deleted && <span class="tag warning">flow deleted</span>}
      {run.draft && <span class="tag">draft</span>}
      {run.no_cache && <span class="tag">no cache</span>}
    </>
  );
  return (
    <>
      <PageHeading under="Runs" title={`${run.flow} ${shortId(run.id)}`} detail={badges}>
        <OpenInDashboard runs={[run]} />
        <Resume run={run} onProblem={setProblem} />
        {mayChange && !run.flow_deleted && (
          <a
            class="button"
            href={href("/runs/new", { flow: run.flow, like: run.id, draft: run.draft && 1 })}
          >
            <CopyPlus /> Run with changes
          </a>
        )}
        <Actions
          runs={[run]}
          noRetry={run.flow_deleted ? FLOW_DELETED : undefined}
          onDone={afterAction}
          onProblem={setProblem}
        />
      </PageHeading>
      <Notice>{problem}</Notice>
      <Notice tone={failed ? "error" : "info"}>
        {run.status_reason && <span class="verbatim">{run.status_reason}</span>}
      </Notice>
      <div class="run">
        <div class="stack">
          <Card title="Result">
            <ValueList
              values={run.result}
              digits={6}
              empty={isPending(run) ? "It comes when the run ends." : "This run has none."}
            />
          </Card>
          <Card title="Parameters">
            <ValueList
              values={run.seed === null ? run.params : { ...run.params, seed: run.seed }}
              empty="The flow takes none."
            />
          </Card>
          <Annotations run={run} />
          <Origin run={run} />
          <Provenance run={run} />
        </div>
        <div class="stack">
          <Card title="Curves">
            <Curves subjects={subjects} />
          </Card>
          <ImageSteps run={run} />
          <Usage run={run} />
          <Nodes run={run} />
          {run.artifacts.length > 0 && <Artifacts artifacts={run.artifacts} />}
        </div>
      </div>
    </>
  );
}

function Origin({ run }: { run: RunDetail }) {
  const link = (target: string, id: string) => (
    <a class="id" href={target}>
      {shortId(id)}
    </a>
  );
  const digest = (text: string) =>
    text && <code title={text}>{text.replace(/([0-9a-f]{10})[0-9a-f]+/, "$1")}</code>;
  const facts = {
    Id: <code>{run.id}</code>,
    Flow: <a href={href("/runs", { flow: run.flow })}>{run.flow}</a>,
    Version: run.flow_version,
    Sweep: run.group_id && link(href("/compare", { group: run.group_id }), run.group_id),
    "Retry of": run.parent_id && link(`/runs/${run.parent_id}`, run.parent_id),
    Created: <Time moment={run.created_at} />,
    By: run.actor,
    Duration: run.started_at && duration(elapsedMs(run)),
    Commit: digest(run.origin_commit),
    Code: digest(run.code_digest),
  };
  return (
    <Card title="Details">
      <dl>
        {Object.entries(facts)
          .filter(([, fact]) => fact)
          .map(([name, fact]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{fact}</dd>
            </div>
          ))}
      </dl>
    </Card>
  );
}

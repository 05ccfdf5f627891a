import { GitFork } from "lucide-preact";
import { useState } from "preact/hooks";
import { useQuery } from "../api/hooks";
import type { Artifact } from "../api/types";
import { bare, counted, shortId } from "../app/format";
import { useStore } from "../app/store";
import { useModal } from "../parts/modal";
import { Status } from "../parts/Status";
import { Loaded } from "../parts/states";
import { type LinkedRuns, provenance, type Role } from "./api";
import { present } from "./presence";
import "./provenance.css";

const PAGE = 20;
const MOST = 1000;

const describe = ({ role, node, name }: Role) =>
  ({
    made: `${node} saved ${name}`,
    parameter: `parameter ${name}`,
    setting: `setting ${node}.${name}`,
    input: `input ${name} of ${node}`,
    cached: `${node} restored it from the cache`,
    image: `an image of ${name}`,
    checkpoint: `the last checkpoint of ${node}`,
    resumed: `${node} resumed from it`,
  })[role] ?? `${role} ${name}`;

export function LineageButton({ artifact }: { artifact: Artifact }) {
  const [open, setOpen] = useState(false);
  if (!useStore(present)) return null;
  const title = `Lineage of ${bare(artifact.name)}`;
  return (
    <>
      <button type="button" class="icon" title={title} onClick={() => setOpen(true)}>
        <GitFork />
      </button>
      {open && <Lineage title={title} digest={artifact.digest} onClose={() => setOpen(false)} />}
    </>
  );
}

function Lineage(props: { title: string; digest: string; onClose: () => void }) {
  const { dialog } = useModal();
  const [limit, setLimit] = useState(PAGE);
  const query = useQuery([props.digest, limit], () => provenance.lineage(props.digest, limit));
  const longest = Math.max(query.data?.made_by.count ?? 0, query.data?.used_by.count ?? 0);
  return (
    <dialog ref={dialog} class="lineage" aria-label={props.title} onClose={props.onClose}>
      <form method="dialog" class="stack">
        <h2>{props.title}</h2>
        <code class="muted whole verbatim">{props.digest}</code>
        <Loaded query={query}>
          {({ made_by, used_by }) => (
            <>
              <Runs title="Made by" runs={made_by} />
              <Runs title="Used by" runs={used_by} />
            </>
          )}
        </Loaded>
        <div class="buttons end">
          {limit < Math.min(longest, MOST) && (
            <button type="button" onClick={() => setLimit(Math.min(limit * 5, MOST))}>
              Show more
            </button>
          )}
          <button type="submit">Close</button>
        </div>
      </form>
    </dialog>
  );
}

function Runs({ title, runs }: { title: string; runs: LinkedRuns }) {
  return (
    <section aria-label={title}>
      <h3>
        {title} {counted(runs.count, "run")}
      </h3>
      {runs.data.map((run) => (
        <div key={run.id} class="linked">
          <a class="id" href={`/runs/${run.id}`}>
            {shortId(run.id)}
          </a>
          <span class="clip">{run.flow}</span>
          <Status status={run.status} />
          <small class="muted">{run.roles.map(describe).join(" · ")}</small>
        </div>
      ))}
    </section>
  );
}

import { Download, Repeat } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { isAbsent } from "../api/client";
import { BUSY_POLL_MS, useChange, useQuery, useRights } from "../api/hooks";
import { isPending, type Run, type RunDetail } from "../api/types";
import { counted, shortId } from "../app/format";
import { Confirm } from "../parts/forms";
import { Card } from "../parts/layout";
import { Status } from "../parts/Status";
import { Loaded, Notice } from "../parts/states";
import { GROUPS, type Group, provenance, type Summary } from "./api";
import { diffPage } from "./DiffLink";
import { present } from "./presence";
import { Verdict } from "./Verdict";
import "./provenance.css";

const MOST_LISTED = 500;

export function Provenance({ run }: { run: RunDetail }) {
  const query = useQuery(run.id, () => provenance.summary(run.id), {
    revision: run.status,
    pollMs: (summary) => Boolean(summary?.reproductions.some(isPending)) && BUSY_POLL_MS,
  });
  const { mayChange } = useRights();
  useEffect(() => present.set(Boolean(query.data)), [query.data]);
  if (!query.data && !query.error) return null;
  const code = mayChange && typeof query.data?.snapshot === "string" && (
    <a class="button icon" download href={provenance.code(run.id)} title="Download the code">
      <Download />
    </a>
  );
  return (
    <Card title="Provenance" tools={code}>
      <Loaded query={query}>{(summary) => summary && <Body run={run} summary={summary} />}</Loaded>
    </Card>
  );
}

function Body({ run, summary }: { run: Run; summary: Summary }) {
  const { mayChange } = useRights();
  const { environments, reproduces, reproductions } = summary;
  const [latest, ...earlier] = reproductions;
  return (
    <div class="provenance">
      <Listing title="Code" noun="file" items={summary.files} />
      {environments.map(({ python, packages, nodes }) => (
        <Listing
          key={nodes[0]}
          title={python.replace("cpython", "Python")}
          noun="package"
          hint={environments.length > 1 ? `For ${nodes.join(", ")}` : ""}
          items={Object.entries(packages).map((entry) => entry.join(" "))}
          always
        />
      ))}
      <Listing title="Data" noun="path" items={summary.data} />
      {!isPending(run) &&
        summary.unknown.map((gap) => (
          <p key={gap} class="muted">
            {gap}
          </p>
        ))}
      {reproduces && <Report title="Reproduces" other={reproduces} a={reproduces} b={run} />}
      {latest && <Report title="Reproduced by" other={latest.id} a={run.id} b={latest} />}
      {earlier.length > 0 && (
        <p class="row muted">
          Before that
          {earlier.map(({ id }) => (
            <a key={id} class="id" href={diffPage(run.id, id)}>
              {shortId(id)}
            </a>
          ))}
        </p>
      )}
      {mayChange && !isPending(run) && summary.snapshot !== null && <Reproduce id={run.id} />}
    </div>
  );
}

interface ListingProps {
  title: string;
  noun: string;
  items: string[];
  hint?: string;
  always?: boolean;
}

function Listing({ title, noun, items, hint, always }: ListingProps) {
  if (!items.length && !always) return null;
  return (
    <details>
      <summary>
        <span class="muted">{title}</span> <span class="end">{counted(items.length, noun)}</span>
      </summary>
      {hint && <small class="muted">{hint}</small>}
      <section class="output" aria-label={title} tabIndex={0}>
        <pre>
          {items.slice(0, MOST_LISTED).join("\n")}
          {items.length > MOST_LISTED && `\nand ${items.length - MOST_LISTED} more`}
        </pre>
      </section>
    </details>
  );
}

function Report({ title, other, a, b }: { title: string; other: string; a: string; b: Run }) {
  return (
    <section class="report" aria-label={title}>
      <div class="row">
        <b>{title}</b>
        <a class="id" href={`/runs/${other}`}>
          {shortId(other)}
        </a>
        <span class="end">
          <Status status={b.status} reason={b.status_reason} />
        </span>
      </div>
      {!isPending(b) && <Verdicts a={a} b={b.id} />}
    </section>
  );
}

function Verdicts({ a, b }: { a: string; b: string }) {
  const query = useQuery([a, b], () => provenance.diff(a, b));
  if (isAbsent(query.error)) return <p class="muted">That run was deleted.</p>;
  return (
    <Loaded query={query}>
      {({ same }) => (
        <>
          <dl>
            {Object.entries(GROUPS).map(([group, title]) => (
              <div key={group}>
                <dt>{title}</dt>
                <dd>
                  <Verdict same={same[group as Group]} />
                </dd>
              </div>
            ))}
          </dl>
          <a href={diffPage(a, b)}>Show the full report</a>
        </>
      )}
    </Loaded>
  );
}

function Reproduce({ id }: { id: string }) {
  const { attempt, busy, error } = useChange();
  const [warning, setWarning] = useState("");
  const submit = (overwrite: boolean) =>
    attempt(() =>
      provenance.reproduce(id, overwrite).catch((refusal: Error) => {
        const [cause, flag] = refusal.message.split(" Move that away");
        if (!flag) throw refusal;
        setWarning(cause ?? "");
      }),
    );
  return (
    <>
      <Notice>{error}</Notice>
      <footer>
        <button type="button" disabled={busy} onClick={() => submit(false)}>
          <Repeat /> Reproduce
        </button>
        <small class="muted">Runs the stored code again, with no cache</small>
      </footer>
      {warning && (
        <Confirm
          question="Overwrite files in the project?"
          verb="Overwrite"
          onConfirm={() => submit(true)}
          onClose={() => setWarning("")}
        >
          {warning}
        </Confirm>
      )}
    </>
  );
}

import { ArrowLeftRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { links } from "../api/client";
import { useQuery } from "../api/hooks";
import { isPending, type Value, type Values } from "../api/types";
import { href, listOf, useView } from "../app/address";
import { counted, exact, fileSize, shortId } from "../app/format";
import { Toggle } from "../parts/forms";
import { Card, PageHeading } from "../parts/layout";
import { Empty, Loaded, Notice } from "../parts/states";
import { type Diff, GROUPS, type Group, type Pair, provenance } from "./api";
import { CodeChange } from "./CodeChange";
import { diffPage } from "./DiffLink";
import { Verdict } from "./Verdict";
import "./provenance.css";

const MOST_ROWS = 300;
const MOST_FILES = 100;
const LONGEST_TEXT = 500;

export function DiffPage() {
  const [view] = useView();
  const [a, b, third] = listOf(view.ids);
  if (a && b && !third) return <Chosen a={a} b={b} />;
  return (
    <>
      <PageHeading under="Runs" title="Diff" />
      <Empty title="A diff is of two runs">
        Tick two <a href="/runs">runs</a>, compare them, and choose Diff.
      </Empty>
    </>
  );
}

function Chosen({ a, b }: { a: string; b: string }) {
  const [view, change] = useView();
  const query = useQuery([a, b], () => provenance.diff(a, b), {
    follows: (run) => run.startsWith(a) || run.startsWith(b),
  });
  return (
    <>
      <PageHeading under="Runs" title={`Diff ${shortId(a)} and ${shortId(b)}`}>
        <Toggle
          label="Only differences"
          on={Boolean(view.only)}
          onToggle={(on) => change({ only: on && 1 })}
        />
        <a class="button" href={diffPage(b, a)}>
          <ArrowLeftRight /> Swap
        </a>
        <a class="button" href={href("/compare", { ids: `${a},${b}` })}>
          Compare curves
        </a>
      </PageHeading>
      <Loaded query={query}>{(diff) => <Sections diff={diff} only={Boolean(view.only)} />}</Loaded>
    </>
  );
}

function Sections({ diff, only }: { diff: Diff; only: boolean }) {
  const curve = (value: Value | undefined) => {
    const { count, last } = (value ?? {}) as Values;
    return value && `${counted(Number(count), "point")}, last ${exact(last)}`;
  };
  const curves = diff.curves.map((row) => ({
    ...row,
    name: `${row.name} (curve)`,
    a: curve(row.a),
    b: curve(row.b),
  }));
  const inResult = new Set(diff.result.map(({ name, same }) => `${same} ${name}`));
  const artifacts = diff.artifacts.filter(({ name, same }) => !inResult.has(`${same} ${name}`));
  const section = (group: Group, rows: Pair[], more?: ComponentChildren) => (
    <Card title={GROUPS[group]} tools={<Verdict same={diff.same[group]} />}>
      <Pairs diff={diff} rows={rows.filter((row) => !(only && row.same))} />
      {more}
    </Card>
  );
  const files = (
    <>
      {diff.code.slice(0, MOST_FILES).map((file) => (
        <CodeChange key={file.name} file={file} />
      ))}
      <Rest count={diff.code.length - MOST_FILES} />
    </>
  );
  return (
    <div class="diff stack">
      {diff.unknown.map((gap) => (
        <Notice key={gap} tone={isPending(diff.a) || isPending(diff.b) ? "info" : "warning"}>
          {gap}
        </Notice>
      ))}
      {section("result", [...diff.result, ...curves, ...artifacts])}
      {section("params", diff.params)}
      {section("code", diff.flow, files)}
      {section("environment", diff.environment)}
      {section("data", diff.data)}
    </div>
  );
}

function Rest({ count }: { count: number }) {
  if (count <= 0) return null;
  return (
    <p class="muted padded">
      And {count} more, which <code>fluksio diff</code> prints.
    </p>
  );
}

function Pairs({ diff, rows }: { diff: Diff; rows: Pair[] }) {
  if (!rows.length) return null;
  return (
    <>
      <table class="pairs">
        <thead>
          <tr>
            <th>Name</th>
            {[diff.a, diff.b].map((run, side) => (
              <th key={side}>
                <a class="id" href={`/runs/${run.id}`} title={run.flow}>
                  {shortId(run.id)}
                </a>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, MOST_ROWS).map((row) => (
            <tr key={`${row.name} ${row.nodes}`} class={row.same ? "" : "differs"}>
              <th scope="row">
                {row.name}
                <small class="muted">
                  {[row.nodes?.slice(0, 5).join(", "), row.note].filter(Boolean).join(" · ")}
                </small>
              </th>
              <Cell name={row.name} value={row.a} />
              <Cell name={row.name} value={row.b} />
            </tr>
          ))}
        </tbody>
      </table>
      <Rest count={rows.length - MOST_ROWS} />
    </>
  );
}

function Cell({ name, value }: { name: string; value: Value | undefined }) {
  if (value === undefined) return <td class="muted">none</td>;
  const { digest, size, name: filename } = (value ?? {}) as Values;
  if (typeof digest === "string" && /^sha256:[0-9a-f]{64}$/.test(digest))
    return (
      <td>
        <a class="id" download href={links.download(digest, exact(filename) || name)}>
          {digest.slice(7, 19)}
        </a>{" "}
        {fileSize(Number(size))}
      </td>
    );
  const text = exact(value);
  return <td>{text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text}</td>;
}

import { links } from "../api/client";
import type { Value, Values } from "../api/types";
import { exact, rounded } from "../app/format";
import { isArtifact, isRecord } from "../app/values";

const MOST_LEAVES = 200;
const LONGEST_TEXT = 2000;

function leaves(values: Values, prefix = ""): [string, Value][] {
  return Object.entries(values).flatMap(([name, value]) =>
    isRecord(value) && !isArtifact(value) && Object.keys(value).length
      ? leaves(value, `${prefix}${name}.`)
      : [[prefix + name, value]],
  );
}

function Leaf({ path, value, digits }: { path: string; value: Value; digits?: number }) {
  if (isArtifact(value)) {
    const filename = exact(value.name) || path;
    return (
      <a download href={links.download(value.digest, filename)}>
        {filename}
      </a>
    );
  }
  const text = exact(value);
  if (digits && typeof value === "number")
    return <span title={text}>{rounded(value, digits)}</span>;
  return (
    <span class="verbatim">
      {text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text}
    </span>
  );
}

interface ValueListProps {
  values: Values;
  empty: string;
  /** Numbers are shown in full without it. */
  digits?: number;
}

/** Parameters or a result, leaf by leaf. */
export function ValueList({ values, empty, digits }: ValueListProps) {
  const all = leaves(values);
  if (!all.length) return <p class="muted padded">{empty}</p>;
  return (
    <>
      <dl class="values">
        {all.slice(0, MOST_LEAVES).map(([path, value]) => (
          <div key={path}>
            <dt>{path}</dt>
            <dd>
              <Leaf digits={digits} path={path} value={value} />
            </dd>
          </div>
        ))}
      </dl>
      {all.length > MOST_LEAVES && (
        <p class="muted padded">
          And {all.length - MOST_LEAVES} more, which <code>fluksio show --json</code> prints.
        </p>
      )}
    </>
  );
}

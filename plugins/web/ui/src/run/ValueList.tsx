import { links } from "../api/client";
import type { Value, Values } from "../api/types";
import { exact } from "../app/format";

const MOST_LEAVES = 200;
const LONGEST_TEXT = 2000;

const isRecord = (value: Value): value is Values =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isReference = (value: Value): value is { digest: string; name: string } =>
  isRecord(value) && typeof value.digest === "string" && /^sha256:[0-9a-f]{64}$/.test(value.digest);

function leaves(values: Values, prefix = ""): [string, Value][] {
  return Object.entries(values).flatMap(([name, value]) =>
    isRecord(value) && !isReference(value) && Object.keys(value).length
      ? leaves(value, `${prefix}${name}.`)
      : [[prefix + name, value]],
  );
}

function Leaf({ path, value }: { path: string; value: Value }) {
  if (isReference(value)) {
    const filename = exact(value.name) || path;
    return (
      <a download href={links.download(value.digest, filename)}>
        {filename}
      </a>
    );
  }
  const text = exact(value);
  return (
    <span class="verbatim">
      {text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text}
    </span>
  );
}

/** Parameters or a result, leaf by leaf. */
export function ValueList({ values, empty }: { values: Values; empty: string }) {
  const all = leaves(values);
  if (!all.length) return <p class="muted padded">{empty}</p>;
  return (
    <>
      <dl class="values">
        {all.slice(0, MOST_LEAVES).map(([path, value]) => (
          <div key={path}>
            <dt>{path}</dt>
            <dd>
              <Leaf path={path} value={value} />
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

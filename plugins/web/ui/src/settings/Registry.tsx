import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Query, useChange } from "../api/hooks";
import { Confirm } from "../parts/forms";
import { Loaded, Notice } from "../parts/states";

interface RegistryProps<T> {
  query: Query<T[]>;
  empty: string;
  describe?: (item: T) => ComponentChildren;
  removal?: { verb: string; consequence: string; remove: (name: string) => Promise<unknown> };
}

/** Things known by name, which may be removed after a question. */
export function Registry<T extends { name: string }>({
  query,
  empty,
  describe,
  removal,
}: RegistryProps<T>) {
  const [doomed, setDoomed] = useState("");
  const { attempt, error } = useChange();
  const entry = (item: T) => (
    <li key={item.name} class="row">
      <b>{item.name}</b>
      {describe?.(item)}
      {removal && (
        <button
          type="button"
          class="danger end"
          aria-label={`${removal.verb} ${item.name}`}
          onClick={() => setDoomed(item.name)}
        >
          {removal.verb}
        </button>
      )}
    </li>
  );
  return (
    <>
      <Notice>{error}</Notice>
      <Loaded query={query}>
        {(items) =>
          items.length ? (
            <ul class="registry">{items.map(entry)}</ul>
          ) : (
            <p class="muted padded">{empty}</p>
          )
        }
      </Loaded>
      {removal && doomed && (
        <Confirm
          question={`${removal.verb} ${doomed}?`}
          verb={removal.verb}
          onConfirm={() => attempt(() => removal.remove(doomed))}
          onClose={() => setDoomed("")}
        >
          {removal.consequence}
        </Confirm>
      )}
    </>
  );
}

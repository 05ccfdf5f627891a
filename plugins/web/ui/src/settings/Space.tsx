import { useState } from "preact/hooks";
import { useChange, useQuery } from "../api/hooks";
import { counted, fileSize } from "../app/format";
import { Confirm, Form, Select } from "../parts/forms";
import { Card } from "../parts/layout";
import { Notice } from "../parts/states";
import { type Amount, type Collected, provenance } from "../provenance/api";

const AGES: [string, string][] = [
  ["0", "any time"],
  ["3600", "over an hour ago"],
  ["86400", "over a day ago"],
  ["604800", "over a week ago"],
];
const amount = ({ count, size }: Amount) => `${counted(count, "artifact")}, ${fileSize(size)}`;

/** Freeing space: always a dry run first. */
export function Space() {
  const store = useQuery("space", provenance.space).data;
  const [chosen, setChosen] = useState<string>();
  const [outcome, setOutcome] = useState<Collected>();
  const [asking, setAsking] = useState(false);
  const { attempt, busy, error } = useChange();
  if (!store) return null;
  const age = chosen ?? String(store.older_than);
  const collect = (dryRun: boolean) =>
    attempt(async () => setOutcome(await provenance.collect(dryRun, Number(age))));
  function choose(value: string) {
    setChosen(value);
    setOutcome(undefined);
  }
  const facts = outcome && {
    [outcome.dry_run ? "Can be freed" : "Freed"]: outcome.freed,
    "Still referred to": outcome.referenced,
    "Too recent to free": outcome.recent,
  };
  return (
    <Card title="Space" hint="Deleting a run keeps its artifacts until they are freed here">
      <Notice>{error}</Notice>
      <div aria-live="polite">
        {facts && (
          <dl class="values">
            {Object.entries(facts).map(([name, fact]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{amount(fact)}</dd>
              </div>
            ))}
          </dl>
        )}
      </div>
      {store.supported ? (
        <Form class="adding" onSubmit={() => collect(true)}>
          <Select label="Unused, and saved" value={age} options={AGES} onChoose={choose} />
          <button type="submit" disabled={busy}>
            Dry run
          </button>
          {outcome?.dry_run && outcome.freed.count > 0 && (
            <button type="button" class="danger" disabled={busy} onClick={() => setAsking(true)}>
              Free {fileSize(outcome.freed.size)}
            </button>
          )}
        </Form>
      ) : (
        <p class="muted padded">This engine's artifact store cannot delete.</p>
      )}
      {asking && outcome && (
        <Confirm
          question={`Free ${amount(outcome.freed)}?`}
          verb="Free"
          onConfirm={() => collect(false)}
          onClose={() => setAsking(false)}
        >
          Artifacts that no run, flow or dashboard refers to are deleted for good.
        </Confirm>
      )}
    </Card>
  );
}

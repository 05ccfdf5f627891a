import { Tag } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import { href } from "../app/address";
import { commaSeparated, counted } from "../app/format";
import { Field, Form } from "../parts/forms";
import { useModal } from "../parts/modal";
import { Notice } from "../parts/states";
import { type Chosen, equals, queries } from "./api";
import "./query.css";

/** Each leads to the runs that have it. */
export function Tags({ tags = [] }: { tags?: string[] }) {
  return tags.map((tag) => (
    <a key={tag} class="tag given" href={href("/runs", { where: equals("tag", tag) })}>
      {tag}
    </a>
  ));
}

export function TagButton({ label, chosen }: { label: string; chosen: Chosen }) {
  // Kept as it was at the click, so that the runs are those that the dialog counts.
  const [asked, setAsked] = useState<Chosen>();
  if (!useRights().mayChange) return null;
  return (
    <>
      <button type="button" onClick={() => setAsked(chosen)}>
        <Tag /> {label}
      </button>
      {asked && <TagDialog chosen={asked} onClose={() => setAsked(undefined)} />}
    </>
  );
}

function TagDialog({ chosen, onClose }: { chosen: Chosen; onClose: () => void }) {
  const { dialog, close } = useModal();
  const [added, setAdded] = useState("");
  const [removed, setRemoved] = useState("");
  const { attempt, busy, error } = useChange();
  const title = `Tag ${counted("ids" in chosen ? chosen.ids.length : chosen.expect, "run")}`;
  const changes = { add_tags: commaSeparated(added), remove_tags: commaSeparated(removed) };
  const save = () => attempt(() => queries.annotateAll(chosen, changes).then(close));
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <Form class="stack" onSubmit={save}>
        <h2>{title}</h2>
        <Field label="Add" value={added} onText={setAdded} hint="Commas separate tags." />
        <Field label="Remove" value={removed} onText={setRemoved} />
        <Notice>{error}</Notice>
        <div class="row end">
          <button type="button" onClick={close}>
            Close
          </button>
          <button
            type="submit"
            class="primary"
            disabled={busy || !commaSeparated(added + removed).length}
          >
            Save
          </button>
        </div>
      </Form>
    </dialog>
  );
}

import { Pencil } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import type { RunDetail } from "../api/types";
import { commaSeparated } from "../app/format";
import { Field, Form } from "../parts/forms";
import { Card } from "../parts/layout";
import { Notice } from "../parts/states";
import { queries } from "./api";
import { Tags } from "./Tagging";

export function Annotations({ run }: { run: RunDetail }) {
  const [editing, setEditing] = useState("");
  const edit = useRef<HTMLButtonElement>(null);
  const { mayChange } = useRights();
  const { name, tags, note } = run;
  const any = Boolean(name || tags?.length || note);
  if (!tags || !(any || mayChange)) return null;
  const tools = mayChange && (
    <button
      ref={edit}
      type="button"
      class="icon"
      title="Edit the name, tags and note"
      onClick={() => setEditing(run.id)}
    >
      <Pencil />
    </button>
  );
  function done() {
    setEditing("");
    edit.current?.focus();
  }
  return (
    <Card title="Notes" tools={tools}>
      {editing === run.id ? (
        <NotesForm run={run} onDone={done} />
      ) : (
        <div class="padded annotations">
          {name && <strong>{name}</strong>}
          {tags.length > 0 && (
            <div class="row">
              <Tags tags={tags} />
            </div>
          )}
          {note && <p class="verbatim">{note}</p>}
          {!any && <p class="muted">No name, tags or note yet.</p>}
        </div>
      )}
    </Card>
  );
}

function NotesForm({ run, onDone }: { run: RunDetail; onDone: () => void }) {
  const [before] = useState({ name: run.name ?? "", tags: run.tags ?? [], note: run.note ?? "" });
  const [name, setName] = useState(before.name);
  const [tags, setTags] = useState(before.tags.join(", "));
  const [note, setNote] = useState(before.note);
  const { attempt, busy, error } = useChange();
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => frame.current?.querySelector("input")?.focus(), []);
  // Only what was changed here is sent, so that someone else's change to the rest stays.
  const changes = {
    name: name === before.name ? undefined : name,
    note: note === before.note ? undefined : note,
    add_tags: commaSeparated(tags).filter((tag) => !before.tags.includes(tag)),
    remove_tags: before.tags.filter((tag) => !commaSeparated(tags).includes(tag)),
  };
  const save = () => attempt(() => queries.annotate(run.id, changes).then(onDone));
  return (
    <div ref={frame}>
      <Form class="padded annotations" onSubmit={save}>
        <Field label="Name" value={name} onText={setName} />
        <Field label="Tags" value={tags} onText={setTags} hint="Commas separate tags." />
        <Field label="Note" type="lines" value={note} onText={setNote} />
        <Notice>{error}</Notice>
        <div class="row end">
          <button type="button" onClick={onDone}>
            Discard
          </button>
          <button type="submit" class="primary" disabled={busy}>
            Save
          </button>
        </div>
      </Form>
    </div>
  );
}

/** How the draft differs from the published flow. What is published or discarded is what it shows. */
import { useEffect, useMemo, useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import { counted } from "../app/format";
import { Loading, Notice } from "../parts/states";
import { flows } from "./api";
import { Difference } from "./Code";
import { Dialog } from "./Dialog";
import { type Change, changesOf } from "./describing";
import { useUnsaved } from "./edits";
import type { Scene } from "./Panel";
import type { Documents } from "./types";

const OPEN_AT_FIRST = 6;

export function Review({ flow, reload, onClose }: Scene & { onClose: () => void }) {
  const { name, mode } = flow.definition;
  const consequence =
    mode === "live" ? "and a node with one is never called" : "and cannot run as it is";
  const { mayChange } = useRights();
  const unsaved = useUnsaved(name);
  const { attempt, busy, error } = useChange();
  // Read once: the draft must not change under the eyes of whoever approves it.
  const [documents, setDocuments] = useState<Documents>();
  const read = () => attempt(async () => setDocuments(await flows.documents(name)));
  useEffect(() => void read(), []);
  const changes = useMemo(
    () => (documents?.draft ? changesOf(documents.published, documents.draft) : []),
    [documents],
  );
  const finish = (verb: "publish" | "discard") =>
    attempt(async () => {
      await flows[verb](name, documents?.revision ?? "").finally(reload);
      onClose();
    });
  const again = (
    <button type="button" onClick={read}>
      Read it again
    </button>
  );

  return (
    <Dialog wide title={`Draft of ${name}`} onClose={onClose}>
      <Notice action={again}>{error}</Notice>
      <div class="changes" tabIndex={0}>
        <Notice tone="warning">
          {unsaved.length > 0 &&
            `The draft lacks your unsaved changes to ${unsaved.map((id) => id || "the flow's settings").join(", ")}.`}
        </Notice>
        <Notice tone="warning">
          {flow.issues.length > 0 &&
            `The draft has ${counted(flow.issues.length, "issue")}, ${consequence}.`}
        </Notice>
        {!documents && !error && <Loading />}
        {documents && !changes.length && (
          <p class="muted padded">
            {documents.draft ? "No node differs in what it does." : "There is no draft any more."}
          </p>
        )}
        {changes.map((change, index) => (
          <Changed key={change.subject} change={change} atFirst={index < OPEN_AT_FIRST} />
        ))}
      </div>
      {mayChange && documents?.draft && (
        <footer class="toolbar">
          {documents.published && (
            <button type="button" class="danger" disabled={busy} onClick={() => finish("discard")}>
              Discard these changes
            </button>
          )}
          <button
            type="button"
            class="primary end"
            disabled={busy}
            onClick={() => finish("publish")}
          >
            Publish
          </button>
        </footer>
      )}
    </Dialog>
  );
}

function Changed({ change, atFirst }: { change: Change; atFirst: boolean }) {
  const { subject, verb, before, after } = change;
  const [open, setOpen] = useState(atFirst);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <b>{subject}</b> <span class="tag">{verb}</span>
      </summary>
      {open && <Difference label={`Changes to ${subject}`} before={before} after={after} />}
    </details>
  );
}

import { Ban, RotateCw, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import type { Action } from "../api/types";
import { counted } from "../app/format";
import { Confirm } from "../parts/forms";
import { Notice } from "../parts/states";
import { DELETING, refusals } from "../runs/actions";
import { queries } from "./api";
import { TagButton } from "./Tagging";

const ACTIONS = [
  {
    action: "cancel",
    verb: "Cancel",
    Icon: Ban,
    effect:
      "Those that have ended stay as they are. A search goes on until you stop it on its page.",
  },
  { action: "retry", verb: "Retry", Icon: RotateCw, effect: "Each that has ended runs again." },
  { action: "delete", verb: "Delete", Icon: Trash2, effect: DELETING },
] as const;

/** What can be done to all the runs that a filter matches, on any page of the table. */
export function Matching({ where, count }: { where: string; count: number }) {
  // The count is that of the click. If more runs match by the time it is sent, nothing is done.
  const [asked, setAsked] = useState<(typeof ACTIONS)[number] & { expect: number }>();
  const [refused, setRefused] = useState("");
  const { attempt, busy, error } = useChange();
  if (!useRights().mayChange) return null;
  const act = (action: Action, expect: number) =>
    attempt(async () => setRefused(refusals(await queries.act(action, { where, expect }))));
  return (
    <>
      {count > 0 && (
        <section class="toolbar matching" aria-label="Matching runs">
          <span class="muted">
            {counted(count, "run")} {count === 1 ? "matches" : "match"}
          </span>
          <div class="row end">
            <TagButton label="Tag all" chosen={{ where, expect: count }} />
            {ACTIONS.map((entry) => (
              <button
                key={entry.action}
                type="button"
                class={entry.action === "delete" ? "danger" : undefined}
                disabled={busy}
                onClick={() => setAsked({ ...entry, expect: count })}
              >
                <entry.Icon /> {entry.verb} all
              </button>
            ))}
          </div>
        </section>
      )}
      <Notice>{error || refused}</Notice>
      {asked && (
        <Confirm
          question={`${asked.verb} ${counted(asked.expect, "run")}?`}
          verb={`${asked.verb} ${counted(asked.expect, "run")}`}
          onConfirm={() => act(asked.action, asked.expect)}
          onClose={() => setAsked(undefined)}
        >
          <code class="verbatim quoted">{where}</code> {asked.effect}
        </Confirm>
      )}
    </>
  );
}

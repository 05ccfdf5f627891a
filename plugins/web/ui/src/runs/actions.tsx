import { Ban, RotateCw, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useChange, useRights } from "../api/hooks";
import { type Action, isPending, type Outcome, type Run } from "../api/types";
import { counted } from "../app/format";
import { Confirm } from "../parts/forms";

export const DELETING =
  "Results, logs and curves go for good, also the curves that later runs took from the cache.";

/** Why an action left some runs out, if it did. */
export function refusals({ failed: [first, ...others] }: Outcome): string {
  const more = others.length ? ` It failed for ${counted(others.length, "other run")} too.` : "";
  return first ? first.detail + more : "";
}

interface ActionsProps {
  runs: Run[];
  /** Why Retry is not possible, if that is known. */
  noRetry?: string;
  onDone: (action: Action, outcome: Outcome) => void;
  onProblem: (problem: string) => void;
}

/** Cancel, Retry and Delete, each for those of the runs that it applies to. */
export function Actions({ runs, noRetry, onDone, onProblem }: ActionsProps) {
  const { attempt, busy } = useChange();
  const [asking, setAsking] = useState(false);
  if (!useRights().mayChange) return null;
  const pending = runs.filter(isPending);
  const finished = runs.filter((run) => !isPending(run));
  const idle = runs.filter((run) => run.status !== "running");

  const act = (action: Action, targets: Run[]) =>
    attempt(async () => {
      try {
        const outcome = await api.act(
          action,
          targets.map((run) => run.id),
        );
        onProblem(refusals(outcome));
        onDone(action, outcome);
      } catch (error) {
        onProblem((error as Error).message);
      }
    });

  return (
    <>
      {pending.length > 0 && (
        <button type="button" disabled={busy} onClick={() => act("cancel", pending)}>
          <Ban /> Cancel
        </button>
      )}
      <button
        type="button"
        title={noRetry}
        disabled={busy || !finished.length || Boolean(noRetry)}
        onClick={() => act("retry", finished)}
      >
        <RotateCw /> Retry
      </button>
      <button
        type="button"
        class="danger"
        disabled={busy || !idle.length}
        onClick={() => setAsking(true)}
      >
        <Trash2 /> Delete
      </button>
      {asking && (
        <Confirm
          question={`Delete ${counted(idle.length, "run")}?`}
          verb="Delete"
          onConfirm={() => act("delete", idle)}
          onClose={() => setAsking(false)}
        >
          {DELETING}
        </Confirm>
      )}
    </>
  );
}

import { ChartSpline, X } from "lucide-preact";
import { href, useView } from "../app/address";
import { counted } from "../app/format";
import { Curves } from "../compare/Curves";
import type { Subject } from "../compare/subjects";
import { Notice } from "../parts/states";
import { TagButton } from "../query/Tagging";
import { Actions } from "./actions";

interface SelectionProps {
  subjects: Subject[];
  focus?: string;
  onFocus: (id?: string) => void;
  problem: string;
  onProblem: (problem: string) => void;
}

/** Docked at the bottom, so that ticking never moves the rows. */
export function Selection({ subjects, focus, onFocus, problem, onProblem }: SelectionProps) {
  const [{ ids, x, smooth, logx, logy }, change] = useView();
  return (
    <section class="card dock" aria-label="Selection">
      <header>
        <h2>{counted(subjects.length, "run")} selected</h2>
        <div class="row end">
          {subjects[0]?.run.tags && (
            <TagButton label="Tag" chosen={{ ids: subjects.map(({ run }) => run.id) }} />
          )}
          <Actions
            runs={subjects.map(({ run }) => run)}
            onProblem={onProblem}
            onDone={(_, { failed }) => change({ ids: failed.map(({ id }) => id).join() })}
          />
          <a class="button primary" href={href("/compare", { ids, x, smooth, logx, logy })}>
            <ChartSpline /> Compare
          </a>
          <button
            type="button"
            class="icon"
            title="Clear the selection"
            onClick={() => change({ ids: null })}
          >
            <X />
          </button>
        </div>
      </header>
      <Notice>{problem}</Notice>
      {subjects.length > 1 && (
        <div class="preview">
          <Curves subjects={subjects} focus={focus} onFocus={onFocus} />
        </div>
      )}
    </section>
  );
}

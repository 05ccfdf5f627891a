import { StepForward } from "lucide-preact";
import { useChange, useQuery, useRights } from "../api/hooks";
import { isPending, type RunDetail } from "../api/types";
import { navigate } from "../app/address";
import { ago, bare } from "../app/format";
import { checkpoints, resume } from "./api";

interface ResumeProps {
  run: RunDetail;
  onProblem: (text: string) => void;
}

export function Resume(props: ResumeProps) {
  const { run } = props;
  const cutShort = !isPending(run) && run.status !== "ok";
  return useRights().mayChange && cutShort && !run.flow_deleted ? <Offer {...props} /> : null;
}

/** Offered only if the run has something to go on from. */
function Offer({ run, onProblem }: ResumeProps) {
  const { data: saved, stale } = useQuery(run.id, () => checkpoints(run.id));
  const { attempt, busy } = useChange();
  const finished = run.nodes.some(({ status }) => status === "ok" || status === "cached");
  if (!saved || stale || !(saved.length || finished)) return null;
  const places = saved.map(({ node, saved_at }) => `${bare(node)}, saved ${ago(saved_at)}`);
  const goOn = () =>
    attempt(() =>
      resume(run.id).then(
        ({ id }) => {
          onProblem("");
          navigate(`/runs/${id}`);
        },
        (error: Error) => onProblem(error.message),
      ),
    );
  return (
    <button
      type="button"
      class={saved.length ? "primary" : ""}
      title={
        saved.length
          ? `Go on from the checkpoint of ${places.join(", and of ")}`
          : "Go on after the nodes that finished"
      }
      disabled={busy}
      onClick={goOn}
    >
      <StepForward /> Resume
    </button>
  );
}

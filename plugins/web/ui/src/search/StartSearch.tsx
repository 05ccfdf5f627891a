import { Crosshair } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useQuery, useRights } from "../api/hooks";
import { useModal } from "../parts/modal";
import { Empty, Loaded } from "../parts/states";
import { type Search, type SearchOptions, searches } from "./api";
import { SearchForm } from "./SearchForm";
import "./search.css";

interface Props {
  flow: string;
  draft: boolean;
  /** A search to start the form from. */
  like?: Search;
}

/** A button that opens the form. Nothing, if the flow gives no number or search is disabled. */
export function StartSearch(props: Props) {
  const { flow, draft, like } = props;
  const [open, setOpen] = useState(false);
  const { data, stale } = useQuery(["options", flow, draft], () => searches.options(flow, draft));
  const { mayChange } = useRights();
  if (!mayChange || stale || !data || !Object.keys(data.objectives).length) return null;
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        <Crosshair /> {like ? "Search again" : "Search"}
      </button>
      {open && <SearchDialog {...props} options={data} onClose={() => setOpen(false)} />}
    </>
  );
}

function SearchDialog({
  onClose,
  ...props
}: Props & { options: SearchOptions; onClose: () => void }) {
  const { flow, draft, options } = props;
  const { dialog, close } = useModal();
  const inputs = useQuery([flow, draft], () => api.inputs(flow, draft));
  return (
    <dialog ref={dialog} class="card search-dialog" aria-label="New search" onClose={onClose}>
      <header>
        <h2>New search</h2>
        <span class="muted">{draft ? `${flow}, its draft` : flow}</span>
        <button type="button" class="end" onClick={close}>
          Close
        </button>
      </header>
      {options.problem ? (
        <Empty title="This engine cannot search">{options.problem}</Empty>
      ) : (
        <Loaded query={inputs}>
          {(declared) => <SearchForm {...props} declared={declared} onStarted={close} />}
        </Loaded>
      )}
    </dialog>
  );
}

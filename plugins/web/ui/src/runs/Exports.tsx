import { Download } from "lucide-preact";
import { links, request } from "../api/client";
import { useChange } from "../api/hooks";
import { waitFor } from "../api/waiting";
import { Notice } from "../parts/states";

const KEEP_MS = 60_000;

async function save(url: string, filename: string) {
  const href = URL.createObjectURL(await (await request(url)).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}

export function Exports({ filters }: { filters: Record<string, string | undefined> }) {
  const { attempt, busy, error } = useChange();
  const table = links.export("runs", filters);
  // The engine reads every run before it sends the first byte, and until then a browser shows no
  // download. Curves start at once and can be huge, so those are left to the browser.
  function saveTable(event: Event) {
    event.preventDefault();
    if (!busy) attempt(() => waitFor(save(table, "runs.csv")));
  }
  return (
    <>
      <Notice>{error}</Notice>
      <a class="button" download href={table} onClick={saveTable}>
        <Download /> Runs CSV
      </a>
      <a class="button" download href={links.export("metrics", filters)}>
        <Download /> Curves CSV
      </a>
    </>
  );
}

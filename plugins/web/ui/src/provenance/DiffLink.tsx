import { FileDiff } from "lucide-preact";
import { useQuery } from "../api/hooks";
import { href } from "../app/address";
import { provenance } from "./api";

export const diffPage = (a: string, b: string) => href("/diff", { ids: `${a},${b}` });

/** For two runs, given newest first. */
export function DiffLink({ ids: [newer, older, third] }: { ids: string[] }) {
  return newer && older && !third ? <Link a={older} b={newer} /> : null;
}

function Link({ a, b }: { a: string; b: string }) {
  if (!useQuery(a, () => provenance.summary(a)).data) return null;
  return (
    <a class="button" href={diffPage(a, b)}>
      <FileDiff /> Diff
    </a>
  );
}

import type { RunDetail } from "../api/types";

export function Provenance(_: { run: RunDetail }) {
  return null;
}

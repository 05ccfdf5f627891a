import type { RunDetail } from "../api/types";

export function Annotations(_: { run: RunDetail }) {
  return null;
}

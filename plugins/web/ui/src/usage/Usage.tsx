import type { RunDetail } from "../api/types";

export function Usage(_: { run: RunDetail }) {
  return null;
}

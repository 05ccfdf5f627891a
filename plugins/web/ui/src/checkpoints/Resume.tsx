import type { RunDetail } from "../api/types";

export function Resume(_: { run: RunDetail; onProblem: (text: string) => void }) {
  return null;
}

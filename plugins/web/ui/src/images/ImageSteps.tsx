import type { RunDetail } from "../api/types";

export function ImageSteps(_: { run: RunDetail }) {
  return null;
}

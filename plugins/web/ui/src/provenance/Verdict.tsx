import { CircleCheck, CircleHelp, EqualNot } from "lucide-preact";
import type { Verdict as Answer } from "./api";

export function Verdict({ same }: { same: Answer }) {
  const [tone, Icon, text] =
    same === null
      ? (["queued", CircleHelp, "not known"] as const)
      : same
        ? (["ok", CircleCheck, "the same"] as const)
        : (["warning", EqualNot, "different"] as const);
  return (
    <span class={`status ${tone}`}>
      <Icon />
      {text}
    </span>
  );
}

import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleX,
  Clock,
  LoaderCircle,
  Unplug,
  Zap,
} from "lucide-preact";
import type { NodeStatus } from "../api/types";

const ICONS = {
  queued: Clock,
  running: LoaderCircle,
  ok: CircleCheck,
  error: CircleX,
  cancelled: Ban,
  abandoned: Unplug,
  cached: Zap,
  skipped: CircleDashed,
};

export function Status({ status, reason }: { status: NodeStatus; reason?: string }) {
  const Icon = ICONS[status];
  return (
    <span class={`status ${status}`} title={reason || undefined}>
      <Icon />
      {status}
    </span>
  );
}

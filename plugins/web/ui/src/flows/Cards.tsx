import { CircleAlert, CirclePause, Pencil, Radio } from "lucide-preact";
import { counted, exact, rounded } from "../app/format";
import { Status } from "../parts/Status";
import type { NodeActivity } from "./activity";
import type { Card } from "./drawing";
import { type Issue, isOfPort, type Reading } from "./types";

const LONGEST_PREVIEW = 40;

export function NodeStatus({ status }: { status: NodeActivity["status"] }) {
  if (status !== "active" && status !== "stopped") return <Status status={status} />;
  return (
    <span class={`status ${status === "active" ? "ok" : "skipped"}`}>
      {status === "active" ? <Radio /> : <CirclePause />}
      {status}
    </span>
  );
}

function preview(reading?: Reading): string {
  if (!reading) return "";
  const { value } = reading;
  if (value === undefined) return "…";
  if (Array.isArray(value)) return counted(value.length, "item");
  if (typeof value !== "object" || value === null) return rounded(value).slice(0, LONGEST_PREVIEW);
  if (typeof value.digest === "string") return exact(value.name) || "artifact";
  return counted(Object.keys(value).length, "key");
}

function Issues({ issues }: { issues: Issue[] }) {
  if (!issues.length) return null;
  return (
    <span class="status error" title={issues.map(({ message }) => message).join("\n")}>
      <CircleAlert />
      {counted(issues.length, "issue")}
    </span>
  );
}

interface CardProps {
  card: Card;
  issues: Issue[];
  activity?: NodeActivity;
  unsaved: boolean;
  readingOf: (message: string) => Reading | undefined;
}

export function NodeFace({
  card: { node, rows },
  issues,
  activity,
  unsaved,
  readingOf,
}: CardProps) {
  const faulty = (message: string) => issues.some((issue) => isOfPort(issue, [message]));
  return (
    <>
      <span class="head">
        <span>
          <b class="clip">{node?.id}</b> {unsaved && <Pencil role="img" aria-label="unsaved" />}{" "}
          {activity && <NodeStatus status={activity.status} />}
        </span>{" "}
        <span>
          <small class="clip muted">{node?.title || node?.device || node?.type}</small>{" "}
          {activity?.notice && (
            <span class="status warning" title={activity.notice}>
              <CircleAlert /> held back
            </span>
          )}
          <Issues issues={issues} />
        </span>
      </span>
      {rows.length > 0 && (
        <span class="rows">
          {rows.map(({ side, message, more }, index) => (
            <span key={index} class={`${side} ${!more && faulty(message) ? "invalid" : ""}`}>
              {" "}
              <span class="clip">{more ? `${more} more` : message}</span>{" "}
              {side === "provides" && !more && <b class="clip">{preview(readingOf(message))}</b>}
            </span>
          ))}
        </span>
      )}
    </>
  );
}

export function MessageFace({ card: { message = "", role }, issues, readingOf }: CardProps) {
  const value = preview(readingOf(message));
  return (
    <>
      <small class="clip muted">{message}</small>{" "}
      {issues.length ? <Issues issues={issues} /> : <b class="clip">{value}</b>}
      {!value && !issues.length && (
        <small class="muted">{role === "input" ? role : "no value"}</small>
      )}
    </>
  );
}

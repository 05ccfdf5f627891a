/** What shows when there is nothing to show, or not yet. */
import { ChartSpline, CircleAlert, Info } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Query } from "../api/hooks";
import { refreshAll } from "../api/live";

export function Loading() {
  return (
    <div class="loading" role="status">
      Loading…
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <ChartSpline />
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}

/** The engine's messages put commands between backticks. */
export function Message({ text }: { text: string }) {
  return text
    .split("`")
    .map((piece, index) => (index % 2 ? <code key={piece}>{piece}</code> : piece));
}

interface NoticeProps {
  tone?: "error" | "warning" | "info";
  children: ComponentChildren;
  action?: ComponentChildren;
}

export function Notice({ tone = "error", children, action }: NoticeProps) {
  if (!children) return null;
  return (
    <div class={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      {tone === "info" ? <Info /> : <CircleAlert />}
      <div>{typeof children === "string" ? <Message text={children} /> : children}</div>
      {action}
    </div>
  );
}

/** A query's data once it is there. What was loaded stays on screen if a refresh fails. */
export function Loaded<T>({
  query,
  children,
}: {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}) {
  const again = (
    <button type="button" onClick={refreshAll}>
      Try again
    </button>
  );
  return (
    <>
      <Notice action={again}>{query.error?.message}</Notice>
      {query.data === undefined ? !query.error && <Loading /> : children(query.data)}
    </>
  );
}

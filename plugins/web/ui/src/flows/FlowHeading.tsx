/** A flow's name and standing, and what can be done with it as a whole. */
import { GitCompareArrows, Pause, Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChange, useRights } from "../api/hooks";
import { href, useView } from "../app/address";
import { counted } from "../app/format";
import { useTitle } from "../parts/layout";
import { Notice } from "../parts/states";
import { RunForm } from "../submit/RunForm";
import { flows } from "./api";
import { Dialog } from "./Dialog";
import { useUnsaved } from "./edits";
import type { Scene } from "./Panel";
import { Review } from "./Review";

export function FlowName({ name }: { name: string }) {
  useTitle(name);
  return (
    <>
      <a class="crumb" href="/flows">
        Flows
      </a>
      <h1>{name}</h1>
    </>
  );
}

export function FlowHeading(scene: Scene) {
  const { flow, kinds, activity } = scene;
  const { name, title, mode, nodes, origin, edited } = flow.definition;
  const { mayChange } = useRights();
  const [, change] = useView();
  const [dialog, setDialog] = useState<"review" | "run">();
  const close = () => setDialog(undefined);
  const { attempt, busy, error } = useChange();
  const unsaved = useUnsaved(name);
  const { live } = activity;
  const liveOnly = kinds.filter((kind) => kind.live_only).map(({ type }) => type);
  const runnable =
    mode === "batch" || (flow.has_draft && !nodes.some(({ type }) => liveOnly.includes(type)));
  const running = flow.has_draft ? "Run draft" : "Run";
  return (
    <>
      <div class="heading">
        <FlowName name={name} />
        {title && <span class="muted clip">{title}</span>}
        <span class="tag">{mode}</span>
        {origin && (
          <span class="tag">{`from ${origin.module}${edited ? ", edited here" : ""}`}</span>
        )}
        {flow.has_draft && (
          <span class="tag warning">{flow.published ? "draft" : "not published"}</span>
        )}
        {flow.issues.length > 0 && (
          <a class="invalid" href={`/flows/${name}`}>
            {counted(flow.issues.length, "issue")}
          </a>
        )}
        <div class="row end">
          {mode === "batch" && (
            <a class="button" href={href("/runs", { flow: name })}>
              All runs
            </a>
          )}
          {mayChange && live && (
            <button
              type="button"
              disabled={busy}
              onClick={() => attempt(() => flows.enable(name, !live.enabled))}
            >
              {live.enabled ? <Pause /> : <Play />} {live.enabled ? "Stop" : "Start"}
            </button>
          )}
          {mayChange && runnable && (
            <button
              type="button"
              class={flow.has_draft ? "" : "primary"}
              onClick={() => setDialog("run")}
            >
              <Play /> {running}
            </button>
          )}
          {flow.has_draft && (
            <button type="button" class="primary" onClick={() => setDialog("review")}>
              <GitCompareArrows /> {mayChange ? "Review and publish" : "Review draft"}
            </button>
          )}
        </div>
      </div>
      <Notice>{error}</Notice>
      {dialog === "review" && <Review {...scene} onClose={close} />}
      {dialog === "run" && (
        <Dialog wide title={`${running} ${flow.has_draft ? "of " : ""}${name}`} onClose={close}>
          <Notice tone="warning">
            {unsaved.length > 0 && "Your unsaved changes are not part of this run."}
          </Notice>
          <RunForm
            flow={name}
            draft={flow.has_draft}
            onStarted={(run) => {
              change({ run: run.id });
              close();
            }}
          />
        </Dialog>
      )}
    </>
  );
}

/** The images that a run emitted: a slider over the steps of each port. */
import { Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { BUSY_POLL_MS, useQuery } from "../api/hooks";
import type { RunDetail } from "../api/types";
import { bare, counted } from "../app/format";
import { Card } from "../parts/layout";
import { Loaded } from "../parts/states";
import { type ImagePort, imageAt, imagePorts } from "./api";
import "./images.css";

export function ImageSteps({ run }: { run: RunDetail }) {
  const { data, stale } = useQuery(run.id, () => imagePorts(run.id), {
    revision: run.status,
    pollMs: (ports) => ports.length > 0 && run.status === "running" && BUSY_POLL_MS,
  });
  const ports = stale ? [] : (data ?? []).filter(({ count }) => count);
  if (!ports.length) return null;
  return (
    <Card title="Images">
      <div class="charts image-steps">
        {ports.map((port) => (
          <Slider key={run.id + port.name} run={run.id} port={port} />
        ))}
      </div>
    </Card>
  );
}

function Slider({ run, port: { name, count } }: { run: string; port: ImagePort }) {
  // With none chosen, it follows the newest.
  const [chosen, choose] = useState<number>();
  const [newest, label] = [count - 1, bare(name)];
  const step = chosen ?? newest;
  const query = useQuery(step, () => imageAt(run, name, step));
  return (
    <figure aria-label={label} aria-busy={query.stale}>
      <div class="row">
        <h3 class="clip">{label}</h3>
        <span class="tag">step {query.data?.step ?? step}</span>
        <small class="muted end">{counted(count, "image")}</small>
        <a class="button icon" download href={query.data?.download} title="Download this image">
          <Download />
        </a>
      </div>
      <div class="picture">
        <Loaded query={query}>
          {({ source, step }) =>
            source ? (
              <img src={source} alt={`${label} at step ${step}`} />
            ) : (
              <p class="muted padded">The browser cannot show this image. Download it.</p>
            )
          }
        </Loaded>
      </div>
      <input
        type="range"
        aria-label={`Step of ${label}`}
        min={0}
        max={newest}
        value={step}
        disabled={!newest}
        onInput={({ currentTarget: { valueAsNumber } }) =>
          choose(valueAsNumber < newest ? valueAsNumber : undefined)
        }
      />
    </figure>
  );
}

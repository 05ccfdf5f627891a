/** The widgets that show one value: stat, gauge and image. */

import { useState } from "preact/hooks";
import type { Artifact, Value } from "../api/types";
import { exact, rounded } from "../app/format";
import { isArtifact, isRecord } from "../app/values";
import { Preview } from "../run/Artifacts";
import { ValueList } from "../run/ValueList";
import type { Config, Widget } from "./api";
import { bindingOf, numberOf, titleOf } from "./bindings";
import { useReading } from "./sources";

const LONGEST_TEXT = 2000;
const LARGE_TEXT = 24;

export const scaleOf = ({ min = 0, max = 100 }: Config) => ({ min, max });

function Amount({ value, config: { precision, unit } }: { value: Value; config: Config }) {
  // The editor shows settings that the engine has not checked yet.
  const fixed =
    typeof value === "number" && precision !== undefined && precision >= 0 && precision <= 12;
  const text = fixed ? value.toFixed(precision) : rounded(value, 5);
  return (
    <p class={text.length > LARGE_TEXT ? "verbatim" : "amount"}>
      <span title={text.length > LARGE_TEXT ? undefined : exact(value)}>
        {text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text}
      </span>
      {unit && <small> {unit}</small>}
    </p>
  );
}

export function Stat({ widget }: { widget: Widget }) {
  const { value, lack } = useReading(bindingOf(widget));
  if (value === undefined) return <p class="lack">{lack}</p>;
  if (!isRecord(value)) return <Amount value={value} config={widget.config} />;
  const values = isArtifact(value) ? { file: value } : value;
  return <ValueList values={values} digits={5} empty="An empty record." />;
}

export function Gauge({ widget }: { widget: Widget }) {
  const { value, lack } = useReading(bindingOf(widget));
  const number = numberOf(value);
  if (value === undefined) return <p class="lack">{lack}</p>;
  if (number === undefined) return <p class="lack">This value is not a number. Use a stat.</p>;
  const { min, max } = scaleOf(widget.config);
  const share = Math.min(1, Math.max(0, (number - min) / (max - min))) || 0;
  const arc = "M 8 50 A 42 42 0 0 1 92 50";
  return (
    <div class={`dial ${number >= min && number <= max ? "info" : "warning"}`}>
      <svg viewBox="0 0 100 62" role="img" aria-label={`${Math.round(100 * share)}% of the scale`}>
        <path d={arc} />
        {share > 0 && (
          <path class="filled" d={arc} pathLength={1} stroke-dasharray={`${share} 2`} />
        )}
      </svg>
      <small>{rounded(min)}</small>
      <small>{rounded(max)}</small>
      <Amount value={value} config={widget.config} />
    </div>
  );
}

export function Image({ widget }: { widget: Widget }) {
  const { value, lack } = useReading(bindingOf(widget));
  // One image follows another in the same element, which does not flicker, unless one was broken.
  const [broken, setBroken] = useState("");
  if (value === undefined) return <p class="lack">{lack}</p>;
  if (!isArtifact(value))
    return <p class="lack">This value is not an image. Give what save_artifact returns.</p>;
  const file = value as unknown as Artifact;
  // Browsers tell one raster format from another by the bytes.
  const filename = /\.svg$/i.test(file.name) ? file.name : "image.png";
  return (
    <div class="picture" onErrorCapture={() => setBroken(file.digest)}>
      <Preview
        key={broken === file.digest}
        artifact={{ ...file, name: titleOf(widget), filename }}
      />
    </div>
  );
}

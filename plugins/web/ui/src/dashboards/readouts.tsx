/** The widgets that show one value: stat, gauge and image. */
import { useState } from "preact/hooks";
import { api, links } from "../api/client";
import { useQuery } from "../api/hooks";
import type { Artifact, Value } from "../api/types";
import { exact, rounded } from "../app/format";
import { Loaded } from "../parts/states";
import { ValueList } from "../run/ValueList";
import type { Config, Widget } from "./api";
import { bindingOf, isRecord, numberOf, titleOf } from "./bindings";
import { useReading } from "./sources";

const LONGEST_TEXT = 2000;
const LARGE_TEXT = 24;
const SVG = "image/svg+xml";
const MOST_SVG_BYTES = 2 * 1024 * 1024;

export const scaleOf = ({ min = 0, max = 100 }: Config) => ({ min, max });

const isReference = (value: Value | undefined) =>
  isRecord(value) && /^sha256:[0-9a-f]{64}$/.test(String(value.digest));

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
  const values = isReference(value) ? { file: value } : value;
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
  if (value === undefined) return <p class="lack">{lack}</p>;
  if (!isReference(value))
    return <p class="lack">This value is not an image. Give what save_artifact returns.</p>;
  const file = value as unknown as Artifact;
  const name = titleOf(widget);
  const drawn = file.media_type === SVG || String(file.name).toLowerCase().endsWith(".svg");
  if (drawn && file.size <= MOST_SVG_BYTES) return <Svg name={name} file={file} />;
  // Browsers tell one raster format from another by the bytes.
  return <Picture name={name} source={links.preview(file.digest, "image/png")} />;
}

function Svg({ name, file }: { name: string; file: Artifact }) {
  const load = async () => encodeURIComponent(await api.textHead(file, MOST_SVG_BYTES));
  return (
    <Loaded query={useQuery(file.digest, load)}>
      {(text) => <Picture name={name} source={`data:${SVG},${text}`} />}
    </Loaded>
  );
}

function Picture({ name, source }: { name: string; source: string }) {
  const [broken, setBroken] = useState("");
  if (broken === source) return <p class="lack">The browser cannot show this file as an image.</p>;
  return <img src={source} alt={name} onError={() => setBroken(source)} />;
}

import { Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, links } from "../api/client";
import { useQuery } from "../api/hooks";
import type { Artifact } from "../api/types";
import { bare, counted, fileSize } from "../app/format";
import { MOST_SVG_BYTES } from "../images/api";
import { Card } from "../parts/layout";
import { Loaded } from "../parts/states";
import { LineageButton } from "../provenance/Lineage";

const HEAD_BYTES = 16 * 1024;
const SVG = "image/svg+xml";
const PAGE = 24;
const IMAGES = ["png", "jpeg", "gif", "webp", "avif", "svg+xml"].map((kind) => `image/${kind}`);
const TEXT_TYPES = /^text\/|json|xml|yaml|toml/;
const TEXT_FILES = /\.(txt|md|csv|tsv|log|jsonl?|ya?ml|toml|html?|py)$/i;

/** Most artifacts are saved with no media type, so the file's name counts too. */
function imageType({ media_type, filename }: Artifact): string | undefined {
  const ending = filename
    .split(".")
    .pop()
    ?.toLowerCase()
    .replace("jpg", "jpeg")
    .replace("svg", "svg+xml");
  return [media_type, `image/${ending}`].find((type) => IMAGES.includes(type));
}

const isText = ({ media_type, filename }: Artifact) =>
  TEXT_TYPES.test(media_type) || TEXT_FILES.test(filename);
const hasPreview = (artifact: Artifact) => Boolean(imageType(artifact)) || isText(artifact);

export function Artifacts({ artifacts }: { artifacts: Artifact[] }) {
  const [limit, setLimit] = useState(PAGE);
  const ordered = artifacts.toSorted((a, b) => Number(hasPreview(b)) - Number(hasPreview(a)));
  return (
    <Card title="Artifacts">
      <ul class="artifacts">
        {ordered.slice(0, limit).map((artifact) => {
          const filename = artifact.filename || artifact.name;
          return (
            <li key={artifact.name}>
              <div class="row">
                <div class="clip">
                  <b>{bare(artifact.name)}</b>
                  <small class="muted">
                    {[artifact.filename, fileSize(artifact.size)].filter(Boolean).join(" · ")}
                  </small>
                </div>
                <LineageButton artifact={artifact} />
                <a
                  class="button icon"
                  download
                  href={links.download(artifact.digest, filename)}
                  title={`Download ${filename}`}
                >
                  <Download />
                </a>
              </div>
              <Preview artifact={artifact} />
            </li>
          );
        })}
      </ul>
      {artifacts.length > limit && (
        <button type="button" class="more" onClick={() => setLimit(limit + PAGE)}>
          Show more of {counted(artifacts.length, "artifact")}
        </button>
      )}
    </Card>
  );
}

export function Preview({ artifact }: { artifact: Artifact }) {
  const type = imageType(artifact);
  if (type === SVG && artifact.size <= MOST_SVG_BYTES) return <Drawing artifact={artifact} />;
  if (type && type !== SVG)
    return <Picture name={artifact.name} source={links.preview(artifact.digest, type)} />;
  return isText(artifact) ? <TextHead artifact={artifact} /> : null;
}

function Picture({ name, source }: { name: string; source: string }) {
  const [broken, setBroken] = useState(false);
  if (broken) return <p class="muted padded">The browser cannot show this image. Download it.</p>;
  return <img src={source} alt={name} loading="lazy" onError={() => setBroken(true)} />;
}

/** The engine serves no SVG as an image. At a data address it has no origin and runs no script. */
function Drawing({ artifact }: { artifact: Artifact }) {
  const text = useQuery(artifact.digest, () => api.textHead(artifact, MOST_SVG_BYTES));
  return (
    <Loaded query={text}>
      {(svg) => <Picture name={artifact.name} source={`data:${SVG},${encodeURIComponent(svg)}`} />}
    </Loaded>
  );
}

function TextHead({ artifact }: { artifact: Artifact }) {
  const head = useQuery(artifact.digest, () => api.textHead(artifact, HEAD_BYTES));
  return (
    <Loaded query={head}>
      {(text) => (
        <section class="output" aria-label={artifact.name} tabIndex={0}>
          <pre>
            {artifact.size > HEAD_BYTES ? `${text}\n… Download the file for the rest.` : text}
          </pre>
        </section>
      )}
    </Loaded>
  );
}

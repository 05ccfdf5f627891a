import { api, get, links, part } from "../api/client";

export const MOST_SVG_BYTES = 2 * 1024 * 1024;

export interface ImagePort {
  name: string;
  count: number;
}

interface Reference {
  digest: string;
  size: number;
  name?: string;
  media_type?: string;
}

export const imagePorts = (id: string) => get<ImagePort[]>(`/runs/${part(id)}/images`);

async function sourceOf({ digest, size, name = "", media_type = "" }: Reference) {
  // A browser tells the raster formats apart by their bytes, whichever of them is declared.
  if (!/svg(\+xml)?$/i.test(media_type) && !/\.svg$/i.test(name))
    return links.preview(digest, "image/png");
  // At a data address an SVG has no origin and runs no script.
  const artifact = { digest, size, name, media_type, filename: name };
  const text = size <= MOST_SVG_BYTES ? await api.textHead(artifact, size) : "";
  return `data:image/svg+xml,${encodeURIComponent(text)}`;
}

/** One step's image, decoded already, so that moving the slider does not flicker. */
export async function imageAt(id: string, port: string, step: number) {
  const path = `/runs/${part(id)}/images/${part(port)}`;
  const [found] = await get<{ reference: Reference }[]>(path, { start: step, limit: 1 });
  if (!found) throw new Error("This image is gone. Reload the page.");
  const picture = Object.assign(new Image(), { src: await sourceOf(found.reference) });
  const source = await picture.decode().then(
    () => picture.src,
    () => undefined,
  );
  const { digest, name } = found.reference;
  return { step, source, download: links.download(digest, name || `${port}-${step}`) };
}

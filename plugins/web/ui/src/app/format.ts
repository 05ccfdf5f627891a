import { stringify } from "lossless-json";
import type { Value } from "../api/types";

export const shortId = (id: string) => id.slice(0, 8);
export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** A name without its first part: the flow of a message or a node, or the kind of a column. */
export const bare = (name: string) => name.slice(name.indexOf(".") + 1);
export const commaSeparated = (text: string) =>
  text.split(",").flatMap((item) => item.trim() || []);

/** In full, the way a person would type it: 1e-5 and not 0.00001. */
export function exact(value: Value | undefined): string {
  if (typeof value === "number" && value && Math.abs(value) < 1e-4) return value.toExponential();
  return typeof value === "string" ? value : (stringify(value) ?? "");
}

export function rounded(value: Value | undefined, digits = 4): string {
  if (typeof value !== "number") return exact(value);
  if (!Number.isFinite(value)) return String(value);
  const size = Math.abs(value);
  if (size >= 10 ** digits && size < 1e15) return Math.round(value).toString();
  return exact(Number(value.toPrecision(digits)));
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${seconds % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** How long a run or a node took, or has taken so far. */
export function elapsedMs(work: {
  status: string;
  started_at: string | null;
  duration_ms: number;
}) {
  const running = work.status === "running" && work.started_at;
  return running ? Math.max(0, Date.now() - Date.parse(running)) : work.duration_ms;
}

export function ago(moment: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(moment)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(moment).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function fileSize(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = bytes / 1024 ** power;
  return `${power ? amount.toFixed(1) : amount} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

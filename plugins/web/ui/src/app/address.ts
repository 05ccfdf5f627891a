/** The address holds the view, so that any view is a link. */
import { Store, useStore } from "./store";

type Params = Record<string, string | number | boolean | null | undefined>;

const RETRY_MS = 1000;
const current = new Store(new URL(location.href));
export const useAddress = () => useStore(current);

export function href(path: string, params: Params = {}): string {
  const given = Object.entries(params).filter(([, value]) => value);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return path + (given.length ? `?${search.toString().replaceAll("%2C", ",")}` : "");
}

function record(url: URL, replace: boolean): void {
  try {
    history[replace ? "replaceState" : "pushState"](null, "", url);
  } catch {
    // Safari refuses changes as frequent as a dragged slider's.
    setTimeout(() => url === current.value && record(url, replace), RETRY_MS);
  }
}

export function navigate(target: string, { replace = false } = {}): void {
  const url = new URL(target, location.href);
  const samePage = url.pathname === location.pathname;
  record(url, replace);
  current.set(url);
  if (!samePage) scrollTo(0, 0);
}

/** The view's settings, and a way to change some. An empty one leaves the address. */
export function useView() {
  const view: Record<string, string | undefined> = Object.fromEntries(useAddress().searchParams);
  function change(changes: Params, { replace = true } = {}) {
    const before = Object.fromEntries(current.value.searchParams);
    navigate(href(current.value.pathname, { ...before, ...changes }), { replace });
  }
  return [view, change] as const;
}

export const listOf = (text = "") => text.split(",").filter(Boolean);

export function rangeOf(text?: string): [number, number] | undefined {
  const [low = Number.NaN, high = Number.NaN] = listOf(text).map(Number);
  return low < high && Number.isFinite(high - low) ? [low, high] : undefined;
}

export function followLinks(): void {
  addEventListener("popstate", () => current.set(new URL(location.href)));
  document.addEventListener("click", (event) => {
    const link = (event.target as Element).closest("a");
    const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
    if (!link || modified || link.hash || link.hasAttribute("download")) return;
    if (link.origin !== location.origin) return;
    event.preventDefault();
    navigate(link.href);
  });
}

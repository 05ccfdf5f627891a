/** Zooming and dragging a drawing in a box that scrolls, and knowing what part is in sight. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Point, Rectangle, Size } from "./layout";

const [LEAST_ZOOM, LEAST_LEGIBLE_ZOOM, MOST_ZOOM] = [0.25, 0.7, 1.5];
/** What is in sight is measured in steps of this size, and one more is drawn on each side. */
const STEP = 300;

export function useViewport(size: Size) {
  const ref = useRef<HTMLDivElement>(null);
  const [zoom, setZoom] = useState(1);
  const [sight, setSight] = useState([0, 0, 0, 0]);
  const pending = useRef<Point | undefined>(undefined);
  const steered = useRef(false);

  function look() {
    if (!ref.current) return;
    const { scrollLeft: x, scrollTop: y, clientWidth, clientHeight } = ref.current;
    const edges = [x, y, x + clientWidth, y + clientHeight];
    const steps = edges.map((edge) => Math.floor(edge / zoom / STEP));
    setSight((old) => (old.join() === steps.join() ? old : steps));
  }

  function centre({ x, y }: Point) {
    const box = ref.current;
    box?.scrollTo(x * zoom - box.clientWidth / 2, y * zoom - box.clientHeight / 2);
  }

  function zoomTo(wanted: number, least = LEAST_ZOOM) {
    setZoom(Math.max(least, Math.min(MOST_ZOOM, wanted)));
  }

  function fit(least = LEAST_ZOOM) {
    const { offsetWidth = 0, offsetHeight = 0 } = ref.current ?? {};
    const share = Math.min(1, (offsetWidth - 2) / size.width, (offsetHeight - 2) / size.height);
    // What cannot fit anyway is better read than shrunk.
    zoomTo(share < least / 2 && least > LEAST_ZOOM ? 1 : share, least);
  }

  function zoomBy(factor: number) {
    if (!ref.current) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = ref.current;
    const [x, y] = [scrollLeft + clientWidth / 2, scrollTop + clientHeight / 2];
    pending.current = { x: x / zoom, y: y / zoom };
    steered.current = true;
    zoomTo(zoom * factor);
  }

  useLayoutEffect(() => {
    if (pending.current) centre(pending.current);
    pending.current = undefined;
    const observer = new ResizeObserver(() => {
      if (!steered.current) fit(LEAST_LEGIBLE_ZOOM);
      look();
    });
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [zoom, size.width, size.height]);

  const [left = 0, top = 0, right = 0, bottom = 0] = sight.map((step) => step * STEP);
  return {
    zoom,
    zoomBy,
    fit() {
      steered.current = true;
      fit();
    },
    isNear: ({ x, y, width, height }: Rectangle) =>
      x + width > left - STEP &&
      y + height > top - STEP &&
      x < right + 2 * STEP &&
      y < bottom + 2 * STEP,
    props: {
      ref,
      onScroll: look,
      onWheel(event: WheelEvent) {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        zoomBy(2 ** (-event.deltaY / 300));
      },
      onPointerMove({ buttons, pointerType, movementX, movementY, target }: PointerEvent) {
        // The box itself is the target only while its scroll bar is dragged.
        if (buttons === 1 && pointerType === "mouse" && target !== ref.current)
          ref.current?.scrollBy(-movementX, -movementY);
      },
    },
  };
}

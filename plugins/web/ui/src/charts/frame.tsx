/** What every chart is made of: a measured box, axes, and dragging. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Axis, Range } from "./scales";

const LEAST_DRAG = 5;

export function useSize() {
  const ref = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const box = ref.current as HTMLDivElement;
    const observer = new ResizeObserver(() =>
      setSize({ width: box.clientWidth, height: box.clientHeight }),
    );
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}

export function pointIn(event: MouseEvent, element = event.currentTarget as Element) {
  const box = element.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/** Dragging out a span of pixels. A mere click ends with none. */
export function useDrag(position: (event: PointerEvent) => number, onEnd: (span?: Range) => void) {
  const start = useRef<number | undefined>(undefined);
  const [span, setSpan] = useState<Range>();
  function spanTo(event: PointerEvent): Range | undefined {
    const [from, to] = [start.current, position(event)];
    if (from === undefined || Math.abs(to - from) < LEAST_DRAG) return undefined;
    return [Math.min(from, to), Math.max(from, to)];
  }
  function stop() {
    start.current = undefined;
    setSpan(undefined);
  }
  const handlers = {
    onPointerDown(event: PointerEvent) {
      if (event.button) return;
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      start.current = position(event);
    },
    onPointerMove: (event: PointerEvent) => setSpan(spanTo(event)),
    onPointerUp(event: PointerEvent) {
      if (start.current !== undefined) onEnd(spanTo(event));
      stop();
    },
    onPointerCancel: stop,
  };
  return { span, handlers };
}

export const gutterFor = (axis: Axis) =>
  16 + 6.5 * Math.max(3, ...axis.ticks.map(({ text }) => text.length));

export function Grid({ x, y, across, down }: { x: Axis; y: Axis; across: Range; down: Range }) {
  return (
    <g class="grid">
      {y.ticks.map(({ at, text }) => (
        <g key={at}>
          <line x1={across[0]} x2={across[1]} y1={at} y2={at} />
          <text x={across[0] - 8} y={at + 4} text-anchor="end">
            {text}
          </text>
        </g>
      ))}
      {x.ticks.map(({ at, text }) => (
        <g key={at}>
          <line class="edge" x1={at} x2={at} y1={down[0]} y2={down[0] + 4} />
          <text x={at} y={down[0] + 17} text-anchor="middle">
            {text}
          </text>
        </g>
      ))}
      <line class="edge" x1={across[0]} x2={across[1]} y1={down[0]} y2={down[0]} />
    </g>
  );
}

export function Swatch({ color }: { color?: string }) {
  return <span class="swatch" style={{ background: color }} />;
}

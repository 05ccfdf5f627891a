/** Choosing, moving and resizing a tile, by pointer and by keyboard. */
import { MoveDiagonal2 } from "lucide-preact";
import { useRef } from "preact/hooks";
import type { Box, Dashboard, Widget } from "./api";
import { titleOf } from "./bindings";
import { boxOf, moved, resized, settled } from "./layout";

export const KEYS_HINT = "arranging-keys";
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface HandlesProps {
  widget: Widget;
  dashboard: Dashboard;
  chosen: boolean;
  onChoose: () => void;
  onArrange: (widgets: Widget[]) => void;
  onRemove: () => void;
}

/** The distance from one cell of the grid to the next, across and down. */
function pitchOf(handle: Element, columns: number): [number, number] {
  const board = handle.closest(".board") as HTMLElement;
  const style = getComputedStyle(board);
  const [gap, row] = [Number.parseFloat(style.rowGap), Number.parseFloat(style.gridAutoRows)];
  return [(board.clientWidth + gap) / columns, row + gap];
}

export function Handles({
  widget,
  dashboard,
  chosen,
  onChoose,
  onArrange,
  onRemove,
}: HandlesProps) {
  const { columns, widgets } = dashboard;
  const drag = useRef<{ x: number; y: number; widgets: Widget[]; box: Box }>(undefined);
  // The others are placed from where they were at first, so that they return once it has passed.
  const keyed = useRef<{ before: Widget[]; after: Widget[] }>(undefined);

  const dragging = (change: typeof moved) => ({
    onPointerDown(event: PointerEvent) {
      if (event.button) return;
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      drag.current = { x: event.pageX, y: event.pageY, widgets, box: boxOf(widget) };
    },
    onPointerMove(event: PointerEvent) {
      if (!drag.current) return;
      const start = drag.current;
      const [across, down] = pitchOf(event.currentTarget as Element, columns);
      const [dx, dy] = [(event.pageX - start.x) / across, (event.pageY - start.y) / down];
      const box = change(start.box, Math.round(dx), Math.round(dy) || 0, columns);
      if (JSON.stringify(box) !== JSON.stringify(boxOf(widget)))
        onArrange(settled(start.widgets, { id: widget.id, box }));
    },
    onLostPointerCapture() {
      drag.current = undefined;
    },
  });

  function open(event: MouseEvent) {
    onChoose();
    // By keyboard, the settings would be behind every other widget.
    if (!event.detail)
      requestAnimationFrame(() => document.querySelector<HTMLElement>(".settings input")?.focus());
  }

  function press(event: KeyboardEvent) {
    const step = ARROWS[event.key];
    if (event.key === "Delete" || event.key === "Backspace") onRemove();
    if (!step) return;
    event.preventDefault();
    const box = (event.shiftKey ? resized : moved)(boxOf(widget), ...step, columns);
    const before = keyed.current?.after === widgets ? keyed.current.before : widgets;
    keyed.current = { before, after: settled(before, { id: widget.id, box }) };
    onArrange(keyed.current.after);
    const handle = event.currentTarget as Element;
    requestAnimationFrame(() => handle.scrollIntoView({ block: "nearest" }));
  }

  return (
    <>
      <button
        type="button"
        class="mover"
        aria-label={`Arrange ${titleOf(widget)}`}
        aria-describedby={KEYS_HINT}
        aria-pressed={chosen}
        onClick={open}
        onKeyDown={press}
        onKeyUp={(event) => event.key in ARROWS && onChoose()}
        {...dragging(moved)}
      />
      <span class="resizer" title={`Resize ${titleOf(widget)}`} {...dragging(resized)}>
        <MoveDiagonal2 />
      </span>
    </>
  );
}

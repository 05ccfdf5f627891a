/** A flow's graph. Only the cards near the part in sight are drawn. */
import { Maximize, ZoomIn, ZoomOut } from "lucide-preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { type Activity, useReadings } from "./activity";
import { MessageFace, NodeFace } from "./Cards";
import { type Card, type Drawing, wiresOf } from "./drawing";
import { grouped, pixels } from "./layout";
import { type Flow, qualified } from "./types";
import { useViewport } from "./viewport";
import "./canvas.css";

const ZOOM_STEP = 1.25;

interface CanvasProps {
  flow: Flow;
  drawing: Drawing;
  activity: Activity;
  chosen?: string;
  unsaved: string[];
  onChoose: (card: Card) => void;
}

export function Canvas({ flow, drawing, activity, chosen, unsaved, onChoose }: CanvasProps) {
  const { zoom, zoomBy, fit, isNear, props } = useViewport(drawing);
  const readings = useReadings(activity);
  const readingOf = (message: string) => readings(qualified(flow.definition.name, message));
  const issues = useMemo(
    () => grouped(flow.issues, ({ node, port }) => node ?? `message ${port}`),
    [flow.issues],
  );
  const cards = drawing.boxes.filter((card) => card.id === chosen || isNear(card));
  const near = cards.map(({ id }) => id);
  const wires = useMemo(() => {
    const shown = wiresOf(drawing, new Set(near));
    const [lit, plain] = [true, false].map((wanted) =>
      shown.flatMap(({ from, to, path }) =>
        [from, to].includes(chosen ?? "") === wanted ? path : [],
      ),
    );
    return (
      <>
        <path d={plain?.join("")} />
        <path class="lit" d={lit?.join("")} />
      </>
    );
  }, [drawing, chosen, near.join()]);

  const current = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const [box, card] = [props.ref.current, current.current?.getBoundingClientRect()];
    if (!box || !card) return;
    const { left, top, right, bottom, width, height } = box.getBoundingClientRect();
    if (card.left < left || card.top < top || card.right > right || card.bottom > bottom)
      box.scrollBy(
        card.x - left - (width - card.width) / 2,
        card.y - top - (height - card.height) / 2,
      );
  }, [chosen, drawing]);

  function drawn(card: Drawing["boxes"][number]) {
    const Face = card.node ? NodeFace : MessageFace;
    const [found = [], state] = [issues.get(card.id), activity.nodes.get(card.id)];
    const faulty = found.length > 0 || state?.status === "error";
    return (
      <button
        key={card.id}
        ref={card.id === chosen ? current : undefined}
        type="button"
        class={`${card.node ? "node" : `message ${card.role}`} ${faulty ? "faulty" : ""}`}
        style={pixels(card)}
        aria-current={card.id === chosen}
        onClick={() => onChoose(card)}
      >
        <Face
          card={card}
          issues={found}
          activity={state}
          unsaved={unsaved.includes(card.id)}
          readingOf={readingOf}
        />
      </button>
    );
  }

  const { width, height } = drawing;
  return (
    <div class="flow-canvas">
      <section class="canvas" aria-label="Graph" tabIndex={0} {...props}>
        <div class="floor">
          <div style={{ width: `${width * zoom}px`, height: `${height * zoom}px` }}>
            <div class="sheet" style={{ scale: String(zoom) }}>
              <svg width={width} height={height} aria-hidden="true">
                {wires}
              </svg>
              {cards.map(drawn)}
            </div>
          </div>
        </div>
      </section>
      <div class="zoom">
        <button type="button" class="icon" title="Zoom out" onClick={() => zoomBy(1 / ZOOM_STEP)}>
          <ZoomOut />
        </button>
        <button type="button" class="icon" title="Zoom in" onClick={() => zoomBy(ZOOM_STEP)}>
          <ZoomIn />
        </button>
        <button type="button" class="icon" title="Fit the graph" onClick={fit}>
          <Maximize />
        </button>
      </div>
    </div>
  );
}

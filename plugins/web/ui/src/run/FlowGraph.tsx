import { useMemo } from "preact/hooks";
import type { Graph, NodeRecord } from "../api/types";
import { unique } from "../app/values";
import { arrange, grouped, pixels } from "../flows/layout";
import { Status } from "../parts/Status";

const [NODE_HEIGHT, LEAST_WIDTH, LETTER] = [54, 116, 7];

function laidOut({ nodes }: Graph) {
  const providers = new Map(
    nodes.flatMap(({ id, provides }) => provides.map((name) => [name, id])),
  );
  const boxes = nodes.map(({ id }) => ({
    id,
    width: Math.max(LEAST_WIDTH, id.length * LETTER + 36),
    height: NODE_HEIGHT,
  }));
  const links = nodes.flatMap(({ id, requires }) => {
    const provided = unique(requires).filter((name) => providers.has(name));
    return [...grouped(provided, (name) => providers.get(name) ?? "")].map(([from, names]) => {
      const label = names.join(", ");
      return { from, to: id, label, labelWidth: label.length * LETTER };
    });
  });
  return arrange(boxes, links);
}

interface FlowGraphProps {
  graph: Graph;
  records: Map<string, NodeRecord>;
  onChoose: (node: string) => void;
}

export function FlowGraph({ graph, records, onChoose }: FlowGraphProps) {
  const { width, height, boxes, links } = useMemo(() => laidOut(graph), [graph]);
  return (
    <div class="scroll canvas" tabIndex={0}>
      <div class="graph" style={{ width: `${width}px`, height: `${height}px` }}>
        <svg class="grid" role="img" aria-label="How the nodes are wired">
          {links.map(({ from, to, path, middle, label }) => (
            <g key={`${from} ${to}`}>
              <path d={path()} />
              <text x={middle.x} y={middle.y - 6} text-anchor="middle">
                {label}
              </text>
            </g>
          ))}
        </svg>
        {boxes.map((box) => {
          const record = records.get(box.id);
          return (
            <button
              key={box.id}
              type="button"
              style={pixels(box)}
              disabled={!record}
              onClick={() => onChoose(box.id)}
            >
              {box.id}
              {record ? <Status status={record.status} /> : <small>not started</small>}
            </button>
          );
        })}
      </div>
    </div>
  );
}

import { Graph as Layout, layout } from "@dagrejs/dagre";
import { useMemo } from "preact/hooks";
import type { Graph, NodeRecord } from "../api/types";
import { Status } from "../parts/Status";

const [NODE_HEIGHT, LEAST_WIDTH, LETTER] = [54, 116, 7];
type Point = { x: number; y: number };

function arrange({ nodes }: Graph) {
  const graph = new Layout().setGraph({
    rankdir: "LR",
    nodesep: 18,
    ranksep: 64,
    edgesep: 22,
    marginx: 16,
    marginy: 12,
  });
  for (const { id, requires } of nodes) {
    graph.setNode(id, {
      width: Math.max(LEAST_WIDTH, id.length * LETTER + 36),
      height: NODE_HEIGHT,
    });
    for (const source of nodes) {
      const label = source.provides.filter((message) => requires.includes(message)).join(", ");
      if (label)
        graph.setEdge(source.id, id, {
          label,
          width: label.length * LETTER,
          height: 14,
          labelpos: "c",
        });
    }
  }
  layout(graph);
  return graph;
}

function wire(points: Point[]): string {
  const pieces = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x},${y}`;
    const middle = (before.x + x) / 2;
    return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
  });
  return `${pieces.join("")}m-6,-4l6,4l-6,4`;
}

interface FlowGraphProps {
  graph: Graph;
  records: Map<string, NodeRecord>;
  onChoose: (node: string) => void;
}

export function FlowGraph({ graph, records, onChoose }: FlowGraphProps) {
  const placed = useMemo(() => arrange(graph), [graph]);
  const { width, height } = placed.graph();
  const side = (id: string, sign: number): Point => {
    const node = placed.node(id);
    return { x: node.x + (sign * node.width) / 2, y: node.y };
  };
  return (
    <div class="scroll canvas" tabIndex={0}>
      <div class="graph" style={{ width: `${width}px`, height: `${height}px` }}>
        <svg class="grid" role="img" aria-label="How the nodes are wired">
          {placed.edges().map(({ v, w }) => {
            const edge = placed.edge(v, w);
            return (
              <g key={`${v} ${w}`}>
                <path d={wire([side(v, 1), ...edge.points.slice(1, -1), side(w, -1)])} />
                <text x={edge.x} y={edge.y - 6} text-anchor="middle">
                  {edge.label}
                </text>
              </g>
            );
          })}
        </svg>
        {graph.nodes.map(({ id }) => {
          const [node, record] = [placed.node(id), records.get(id)];
          const box = {
            left: `${side(id, -1).x}px`,
            top: `${node.y - NODE_HEIGHT / 2}px`,
            width: `${node.width}px`,
            height: `${NODE_HEIGHT}px`,
          };
          return (
            <button
              key={id}
              type="button"
              style={box}
              disabled={!record}
              onClick={() => onChoose(id)}
            >
              {id}
              {record ? <Status status={record.status} /> : <small>not started</small>}
            </button>
          );
        })}
      </div>
    </div>
  );
}

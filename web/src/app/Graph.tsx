import { Graph as Layout, layout } from "@dagrejs/dagre";
import { useMemo } from "preact/hooks";
import { Link } from "wouter-preact";
import { withQuery } from "../address";
import type { FleetNode, TreeObject } from "../api/types";
import { healthTones, type Tone, ToneIcon } from "../widgets/Badge";
import { Empty } from "../widgets/Notice";
import { Scrollable } from "../widgets/Scrollable";

const box = { width: 230, height: 52 };
/** Beyond this a graph is slow to lay out, and no help to read. */
const maxBoxes = 300;
const appID = "app";

type Edge = [owner: string, owned: string];

function place(edges: Edge[]) {
  const graph = new Layout().setGraph({ rankdir: "LR", nodesep: 12, ranksep: 44, marginx: 16, marginy: 16 });
  graph.setNode(appID, { ...box });
  for (const [owner, owned] of edges) {
    graph.setNode(owned, { ...box });
    graph.setEdge(owner, owned, {});
  }
  layout(graph);

  const cornerOf = (id: string) => ({ left: graph.node(id).x - box.width / 2, top: graph.node(id).y - box.height / 2 });
  const curves = edges.map(([owner, owned]) => {
    const from = graph.node(owner);
    const to = graph.node(owned);
    const middle = (from.x + to.x) / 2;
    return `M${from.x + box.width / 2} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x - box.width / 2} ${to.y}`;
  });
  return { width: graph.graph().width, height: graph.graph().height, cornerOf, lines: curves.join("") };
}

function toneOf({ health, sync }: TreeObject): Tone {
  if (health && health !== "Healthy") {
    return healthTones[health] ?? "warn";
  }
  return sync && sync !== "Synced" ? "warn" : "good";
}

export function Graph({ app, objects, selected }: { app: FleetNode; objects: TreeObject[]; selected?: TreeObject }) {
  const isTooLarge = objects.length > maxBoxes;
  // Only a change of shape lays the graph out again.
  const shape = JSON.stringify(isTooLarge ? [] : objects.map((object): Edge => [object.owner ?? appID, object.id]));
  const { width, height, cornerOf, lines } = useMemo(() => place(JSON.parse(shape)), [shape]);
  if (isTooLarge) {
    return <Empty title={`A graph shows at most ${maxBoxes} objects`}>The list has them all.</Empty>;
  }

  return (
    <Scrollable class="graph" label="Graph of the objects">
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden="true">
          <path d={lines} />
        </svg>
        <div class="box" style={{ ...box, ...cornerOf(appID) }}>
          <span class="who">
            <span class="name">{app.name}</span>
            <small>Application</small>
          </span>
        </div>
        {objects.map((object) => (
          <Link
            key={object.id}
            href={withQuery({ object: object.id })}
            class={`box ${toneOf(object)}`}
            aria-current={object === selected ? "true" : undefined}
            title={object.message}
            style={{ ...box, ...cornerOf(object.id) }}
          >
            <ToneIcon tone={toneOf(object)} />
            <span class="who">
              <span class="name">{object.name}</span>
              <small>{[object.kind, object.namespace, object.health ?? object.sync].filter(Boolean).join(" · ")}</small>
            </span>
          </Link>
        ))}
      </div>
    </Scrollable>
  );
}

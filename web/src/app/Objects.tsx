import { Link } from "wouter-preact";
import { useQuery, withQuery } from "../address";
import type { Details, FleetNode, Tree, TreeObject } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { Badge, HealthBadge, SyncBadge } from "../widgets/Badge";
import { Empty, Warnings } from "../widgets/Notice";
import { VirtualList } from "../widgets/VirtualList";
import { Graph } from "./Graph";
import { ObjectPanel } from "./ObjectPanel";
import { doubtsAboutPods, withoutIdleReplicaSets } from "./useTree";
import { Vanished } from "./Vanished";

export function Objects({ app, details, tree, ask }: { app: FleetNode; details: Details; tree: Tree; ask: Ask }) {
  const query = useQuery();
  const all = tree.objects ?? [];
  const objects = withoutIdleReplicaSets(all);
  const selected = all.find((object) => object.id === query.get("object"));
  const isGraph = query.get("layout") === "graph";
  const notices = (
    <>
      <Warnings warnings={tree.warnings} />
      <Vanished id={query.get("object") ?? ""} tree={tree} />
    </>
  );
  if (all.length === 0) {
    return (
      <>
        {notices}
        <Empty title="The app has no objects" />
      </>
    );
  }

  const depths = new Map<string, number>();
  for (const object of objects) {
    depths.set(object.id, object.owner ? (depths.get(object.owner) ?? 0) + 1 : 0);
  }

  return (
    <>
      {notices}
      <div class={selected ? "split has-panel" : "split"}>
        <div class="card objects">
          <nav class="switch" aria-label="Layout">
            <Link href={withQuery({ layout: "" })} aria-current={isGraph ? undefined : "true"}>
              List
            </Link>
            <Link href={withQuery({ layout: "graph" })} aria-current={isGraph ? "true" : undefined}>
              Graph
            </Link>
          </nav>
          {isGraph ? (
            <Graph app={app} objects={objects} selected={selected} />
          ) : (
            <VirtualList label="Objects" items={objects} rowHeight={57}>
              {(object) => <ObjectRow object={object} depth={depths.get(object.id) ?? 0} isSelected={object === selected} />}
            </VirtualList>
          )}
        </div>
        {selected && (
          <ObjectPanel
            key={selected.id}
            app={app}
            details={details}
            objects={all}
            object={selected}
            doubts={doubtsAboutPods(tree)}
            ask={ask}
          />
        )}
      </div>
    </>
  );
}

function ObjectRow({ object, depth, isSelected }: { object: TreeObject; depth: number; isSelected: boolean }) {
  return (
    <div class={isSelected ? "object-row selected" : "object-row"}>
      <div class={depth > 0 ? "who owned" : "who"} style={{ marginLeft: depth * 22 }}>
        <Link href={withQuery({ object: object.id })} class="name covers" aria-label={`${object.kind} ${object.name}`}>
          {object.name}
        </Link>
        <small>{[object.kind, object.namespace, object.summary].filter(Boolean).join(" · ")}</small>
      </div>
      <div class="why">{object.unreadable ?? object.message}</div>
      <div class="line">
        {object.extra ? <Badge tone="warn">Left git</Badge> : object.sync !== "Synced" && <SyncBadge sync={object.sync} />}
        {object.health ? <HealthBadge health={object.health} /> : object.sync === "Synced" && <SyncBadge sync={object.sync} />}
      </div>
    </div>
  );
}

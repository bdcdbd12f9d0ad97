import { useEffect, useState } from "preact/hooks";
import { appAPI, type Named } from "../api/http";
import { openStream } from "../api/stream";
import type { Tree, TreeObject } from "../api/types";
import type { Resource } from "../api/useResource";

/** Follows an app's objects. After an error it has no value, so that nothing old passes for current. */
export function useTree(app: Named): Resource<Tree> {
  const path = appAPI(app, "/objects");
  const [tree, setTree] = useState<Resource<Tree>>({});
  useEffect(
    () =>
      openStream<Tree>(path, {
        onMessage: (value) => setTree(value.problem ? { error: value.problem } : { value }),
        onEnd(problem) {
          setTree({ error: problem ?? "The server has stopped." });
          return true;
        },
      }),
    [path],
  );
  return tree;
}

/** Lists an object and its descendants. The tree has every owner before what it owns. */
export function atAndBeneath(objects: TreeObject[], top: TreeObject): TreeObject[] {
  const ids = new Set([top.id]);
  for (const object of objects) {
    if (ids.has(object.owner ?? "")) {
      ids.add(object.id);
    }
  }
  return objects.filter((object) => ids.has(object.id));
}

export function isPod(object: TreeObject): boolean {
  return Boolean(object.containers);
}

/** A Deployment keeps its earlier ReplicaSets, which have no pods. */
export function withoutIdleReplicaSets(objects: TreeObject[]): TreeObject[] {
  const owners = new Set(objects.map((object) => object.owner));
  const isIdle = (object: TreeObject) => object.kind === "ReplicaSet" && object.summary === "0/0 ready" && !owners.has(object.id);
  return objects.filter((object) => !object.owner || !isIdle(object));
}

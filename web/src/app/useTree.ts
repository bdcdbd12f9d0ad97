import { appAPI, type Named } from "../api/http";
import type { Tree, TreeObject } from "../api/types";
import type { Resource } from "../api/useResource";
import { useStream } from "../api/useStream";
import { qualifiedName } from "../words";

export function useTree(app: Named): Resource<Tree> {
  return useStream<Tree>(appAPI(app, "/objects"));
}

/** Changes when the cluster's side of a diff does. */
export function liveVersion(tree?: Tree): string {
  const own = tree?.objects?.filter((object) => !object.owner) ?? [];
  return JSON.stringify(own.map((object) => [object.content, object.sync]));
}

/** Says why the tree may lack some of the app's pods. */
export function doubtsAboutPods({ objects, warnings }: Tree): string[] {
  const mayRunPods = ({ group, kind }: TreeObject) => (group ? !group.endsWith(".k8s.io") : kind === "Pod");
  const unreadable = (objects ?? []).filter((object) => object.unreadable && mayRunPods(object));
  return [...(warnings ?? []), ...unreadable.map((object) => `${object.kind} ${qualifiedName(object)}: ${object.unreadable}`)];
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

import { useRef } from "preact/hooks";
import { Link } from "wouter-preact";
import { withQuery } from "../address";
import type { Tree, TreeObject } from "../api/types";
import { Notice } from "../widgets/Notice";

/** Says so once the chosen object is no longer in the tree, and leads to the object that made it. */
export function Vanished({ id, tree }: { id: string; tree: Tree }) {
  const objects = tree.objects ?? [];
  const chosen = objects.find((object) => object.id === id);
  const lastSeen = useRef({ id: "", rootID: "" });
  if (chosen) {
    lastSeen.current = { id, rootID: rootOf(chosen, objects).id };
  }
  if (!id || chosen) {
    return null;
  }

  const root = objects.find((object) => lastSeen.current.id === id && object.id === lastSeen.current.rootID);
  const [, kind = "The object", ...rest] = id.split(":");
  const name = rest.join(":").replace(/^\//, "");
  const actions = (
    <>
      {root && (
        <Link class="button" href={withQuery({ object: root.id })}>
          See {root.kind} {root.name}
        </Link>
      )}
      <Link class="button" href={withQuery({ object: "", view: "", container: "", previous: "" })}>
        Dismiss
      </Link>
    </>
  );
  return (
    <Notice tone="warn" title={`${kind} ${name} is no longer among the app's objects`} actions={actions} isAlert>
      {tree.warnings?.length ? "It may have gone, or only be missing from this list." : "It has been deleted or replaced."}
    </Notice>
  );
}

function rootOf(object: TreeObject, objects: TreeObject[]): TreeObject {
  const owner = objects.find((other) => other.id === object.owner);
  return owner ? rootOf(owner, objects) : object;
}

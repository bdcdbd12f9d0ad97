import { useState } from "preact/hooks";
import type { FleetNode, TreeObject } from "../api/types";
import { useTree } from "../app/useTree";
import { Badge, SyncBadge } from "../widgets/Badge";
import { Loaded } from "../widgets/Notice";
import { qualifiedName } from "../words";

interface ObjectChoiceProps {
  app: FleetNode;
  /** The IDs of the objects to sync. It is unset for the whole app. */
  chosen?: string[];
  onChange(chosen?: string[]): void;
}

export function ObjectChoice({ app, chosen, onChange }: ObjectChoiceProps) {
  return (
    <>
      <label class="check">
        <input type="checkbox" checked={Boolean(chosen)} onChange={() => onChange(chosen ? undefined : [])} />
        Only the objects that I choose
      </label>
      {chosen && <ObjectList app={app} chosen={chosen} onChange={onChange} />}
    </>
  );
}

function ObjectList({ app, chosen, onChange }: Required<ObjectChoiceProps>) {
  const tree = useTree(app);
  // What was chosen before the list opened comes first. A later tick moves no row.
  const [chosenAtFirst] = useState(chosen);
  const rank = (object: TreeObject) => (chosenAtFirst.includes(object.id) ? 0 : 1) + (object.sync === "Synced" ? 1 : 0);
  const toggle = (id: string) => onChange(chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id]);

  return (
    <Loaded resource={tree}>
      {({ objects }) => (
        <fieldset class="choices" aria-label="Objects to sync">
          {objects
            ?.filter((object) => !object.owner && !object.hook)
            .toSorted((a, b) => rank(a) - rank(b))
            .map((object) => (
              <label key={object.id} class="check">
                <input type="checkbox" checked={chosen.includes(object.id)} onChange={() => toggle(object.id)} />
                <span>
                  {object.kind} {qualifiedName(object)}
                </span>
                {object.extra ? (
                  <Badge tone="warn">Left git</Badge>
                ) : (
                  object.sync !== "Synced" && <SyncBadge sync={object.sync} />
                )}
              </label>
            ))}
        </fieldset>
      )}
    </Loaded>
  );
}

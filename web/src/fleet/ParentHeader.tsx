import type { Fleet } from "../api/fleet";
import type { FleetNode } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { attentions, StatusBadge, Tags } from "../widgets/Badge";
import { Notice } from "../widgets/Notice";
import { sentence } from "../words";
import { Ancestors } from "./Ancestors";

/** Heads the list of a set's or a source's children. */
export function ParentHeader({ parent, fleet, ask }: { parent: FleetNode; fleet: Fleet; ask: Ask }) {
  const review = parent.digest && (
    <button type="button" onClick={() => ask("approve", [parent])}>
      Review the deletion…
    </button>
  );
  return (
    <>
      <div class="page-head">
        <Ancestors node={parent} fleet={fleet} />
        <div class="line">
          <h1>{parent.name}</h1>
          <Tags node={parent} />
          <StatusBadge node={parent} />
        </div>
      </div>
      {parent.reason && (
        <Notice tone={parent.attention ? attentions[parent.attention].tone : "plain"} actions={review}>
          {sentence(parent.reason)}
        </Notice>
      )}
    </>
  );
}

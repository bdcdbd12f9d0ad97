import type { FleetNode, Verb } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { appliesTo, verbs } from "../intents/verbs";

const maxSelected = 500;
const offered: Verb[] = [
  "sync",
  "refresh",
  "rollback",
  "pause",
  "resume",
  "promote",
  "accept",
  "unpin",
  "approve",
  "confirm",
  "freeze",
  "thaw",
];

/** Offers each verb for those of the selected nodes that it applies to. */
export function SelectionBar({ nodes, ask, onClear }: { nodes: FleetNode[]; ask: Ask; onClear(): void }) {
  const isTooMany = nodes.length > maxSelected;
  return (
    <section class="selection buttons" aria-label="Selection">
      <strong>{nodes.length.toLocaleString("en")} selected</strong>
      {isTooMany && (
        <span>At most {maxSelected} can be acted on here. Narrow the search, or use flotilla app with a selector.</span>
      )}
      {offered.map((verb) => {
        const targets = isTooMany ? [] : nodes.filter((node) => appliesTo(verb, node));
        return (
          targets.length > 0 && (
            <button key={verb} type="button" onClick={() => ask(verb, targets)}>
              {verbs[verb].label}
              {targets.length < nodes.length && ` (${targets.length})`}
            </button>
          )
        );
      })}
      <button type="button" class="quiet" onClick={onClear}>
        Clear
      </button>
    </section>
  );
}

import { Link } from "wouter-preact";
import { pageOf } from "../address";
import type { FleetNode } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { StatusBadge, Tags } from "../widgets/Badge";
import { sentence } from "../words";

interface NodeRowProps {
  node: FleetNode;
  isSelected: boolean;
  onSelect(): void;
  ask: Ask;
}

export function NodeRow({ node, isSelected, onSelect, ask }: NodeRowProps) {
  const place = [node.namespace, node.project, node.cluster].filter(Boolean).join(" · ");
  return (
    <div class={isSelected ? "node-row selected" : "node-row"}>
      <input type="checkbox" aria-label={`Select ${node.name}`} checked={isSelected} onChange={onSelect} />
      <div class="who">
        <div class="line">
          <Link href={pageOf(node)} class="name covers" title={node.name}>
            {node.name}
          </Link>
          <Tags node={node} />
        </div>
        <small>{place}</small>
      </div>
      <div class="status">
        <StatusBadge node={node} />
      </div>
      <div class="why">{node.heldNames ? `Waits to delete ${node.heldNames}` : sentence(node.reason ?? "")}</div>
      <div class="runs">
        {node.digest ? (
          <button type="button" onClick={() => ask("approve", [node])}>
            Review…
          </button>
        ) : (
          <code>{node.running}</code>
        )}
      </div>
    </div>
  );
}

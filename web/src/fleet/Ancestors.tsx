import { Link } from "wouter-preact";
import { pageOf } from "../address";
import type { Fleet } from "../api/fleet";
import type { FleetNode } from "../api/types";

/** Links to what made a node, and to what made that. */
export function Ancestors({ node, fleet }: { node: FleetNode; fleet: Fleet }) {
  const ancestors: FleetNode[] = [];
  let above = fleet.byID.get(node.parent ?? "");
  // Between two messages of one update, the parents may form a cycle.
  while (above && !ancestors.includes(above)) {
    ancestors.unshift(above);
    above = fleet.byID.get(above.parent ?? "");
  }
  return (
    <nav aria-label="Breadcrumb" class="breadcrumb">
      <Link href="/">Applications</Link>
      {ancestors.map((ancestor) => (
        <Link key={ancestor.id} href={pageOf(ancestor)}>
          {ancestor.kind} {ancestor.name}
        </Link>
      ))}
    </nav>
  );
}

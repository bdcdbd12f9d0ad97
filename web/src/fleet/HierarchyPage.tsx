import { useMemo } from "preact/hooks";
import { Link } from "wouter-preact";
import { pageOf, setQuery, useQuery, useTitle } from "../address";
import type { Fleet } from "../api/fleet";
import type { FleetNode } from "../api/types";
import { StatusBadge, Tags } from "../widgets/Badge";
import { Empty } from "../widgets/Notice";
import { VirtualList } from "../widgets/VirtualList";
import { sentence } from "../words";
import { FilterBar } from "./FilterBar";
import { filterNodes } from "./filters";

interface Branch {
  id: string;
  node: FleetNode;
  depth: number;
  childCount: number;
  isOpen: boolean;
}

function closedIn(query: URLSearchParams): string[] {
  return (query.get("closed") ?? "").split(",").filter(Boolean);
}

/** Lists what matches, each beneath its ancestors. */
function layOut(fleet: Fleet, search: string): Branch[] {
  const shown = new Set<FleetNode>();
  for (const match of filterNodes(fleet.nodes, search)) {
    let node: FleetNode | undefined = match;
    while (node && !shown.has(node)) {
      shown.add(node);
      node = fleet.byID.get(node.parent ?? "");
    }
  }
  const childrenOf = new Map<string, FleetNode[]>();
  for (const node of fleet.nodes.filter((node) => shown.has(node))) {
    const parent = fleet.byID.get(node.parent ?? "")?.id ?? "";
    const siblings = childrenOf.get(parent) ?? [];
    siblings.push(node);
    childrenOf.set(parent, siblings);
  }

  const closed = closedIn(new URLSearchParams(search));
  const branches: Branch[] = [];
  function addChildren(parent: string, depth: number) {
    for (const node of childrenOf.get(parent) ?? []) {
      const isOpen = !closed.includes(node.id);
      branches.push({ id: node.id, node, depth, childCount: childrenOf.get(node.id)?.length ?? 0, isOpen });
      if (isOpen) {
        addChildren(node.id, depth + 1);
      }
    }
  }
  addChildren("", 0);
  return branches;
}

export function HierarchyPage({ fleet }: { fleet: Fleet }) {
  const query = useQuery();
  const search = query.toString();
  const branches = useMemo(() => layOut(fleet, search), [fleet, search]);
  useTitle("Hierarchy");

  function toggle({ node, isOpen }: Branch) {
    const others = closedIn(query).filter((id) => id !== node.id);
    setQuery({ closed: (isOpen ? [...others, node.id] : others).join(",") }, { replace: true });
  }

  return (
    <>
      <h1 class="unseen">Hierarchy</h1>
      <FilterBar nodes={fleet.nodes} />
      <div class="card">
        <VirtualList label="Sources, sets and apps" items={branches} rowHeight={45}>
          {(branch) => <BranchRow branch={branch} onToggle={() => toggle(branch)} />}
        </VirtualList>
        {fleet.isComplete && branches.length === 0 && <Empty title="Nothing matches" />}
      </div>
    </>
  );
}

function BranchRow({ branch, onToggle }: { branch: Branch; onToggle(): void }) {
  const { node, depth, childCount, isOpen } = branch;
  return (
    <div class="branch-row">
      <div class="line" style={{ paddingLeft: depth * 24 }}>
        {childCount > 0 ? (
          <button
            type="button"
            class="quiet square"
            aria-expanded={isOpen}
            aria-label={`Children of ${node.name}`}
            onClick={onToggle}
          >
            <svg viewBox="0 0 16 16" class="icon" aria-hidden="true">
              <path d={isOpen ? "M4 6l4 4 4-4" : "M6 4l4 4-4 4"} />
            </svg>
          </button>
        ) : (
          <span class="square" />
        )}
        <Link href={pageOf(node)} class="name covers">
          {node.name}
        </Link>
        <Tags node={node} />
        <small>{node.namespace}</small>
      </div>
      <div>
        <StatusBadge node={node} />
      </div>
      <div class="why">{sentence(node.reason ?? "")}</div>
    </div>
  );
}

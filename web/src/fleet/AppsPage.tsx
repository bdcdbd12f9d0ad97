import { useMemo, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { useQuery, useTitle, withQuery } from "../address";
import type { Fleet } from "../api/fleet";
import type { FleetNode, Session } from "../api/types";
import { useIntents } from "../intents/useIntents";
import { Empty, Waiting } from "../widgets/Notice";
import { VirtualList } from "../widgets/VirtualList";
import { FilterBar } from "./FilterBar";
import { filterNodes, states, worstFirst } from "./filters";
import { NodeRow } from "./NodeRow";
import { ParentHeader } from "./ParentHeader";
import { SelectionBar } from "./SelectionBar";
import { useSteadyOrder } from "./useSteadyOrder";

export function AppsPage({ fleet, session }: { fleet: Fleet; session: Session }) {
  const query = useQuery();
  const search = query.toString();
  const parent = fleet.byID.get(query.get("parent") ?? "");
  const state = states.find(({ id }) => id === query.get("state")) ?? states[0];
  useTitle(parent?.name ?? "Applications");

  const matching = useMemo(() => filterNodes(fleet.nodes, search), [fleet.nodes, search]);
  const ordered = useMemo(() => worstFirst(matching.filter(state.matches)), [matching, state]);
  const { rows, pointer } = useSteadyOrder(ordered, fleet, search);
  const { ask, dialog } = useIntents();

  // What a filter hides is not acted on, even if it was ticked before.
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  const selected = useMemo(() => rows.filter((row) => ticked.has(row.id)), [rows, ticked]);
  const isAllSelected = rows.length > 0 && selected.length === rows.length;
  function toggle(id: string) {
    const next = new Set(ticked);
    if (!next.delete(id)) {
      next.add(id);
    }
    setTicked(next);
  }

  return (
    <>
      {parent ? <ParentHeader parent={parent} fleet={fleet} ask={ask} /> : <h1 class="unseen">Applications</h1>}
      <StateTiles nodes={matching} current={state.id} />
      <FilterBar nodes={fleet.nodes} />
      <div class="card" {...pointer}>
        <div class="node-row heading">
          <input
            type="checkbox"
            aria-label="Select all"
            checked={isAllSelected}
            onChange={() => setTicked(new Set(isAllSelected ? [] : rows.map((row) => row.id)))}
          />
          <span class="who">Name</span>
          <span class="status">Status</span>
          <span class="why">Why</span>
          <span class="runs">Runs</span>
        </div>
        <VirtualList label="Applications" items={rows} rowHeight={61}>
          {(row) => <NodeRow node={row} isSelected={ticked.has(row.id)} onSelect={() => toggle(row.id)} ask={ask} />}
        </VirtualList>
        {rows.length === 0 && <NoRows fleet={fleet} session={session} />}
      </div>
      {selected.length > 0 && <SelectionBar nodes={selected} ask={ask} onClear={() => setTicked(new Set())} />}
      {dialog}
    </>
  );
}

function StateTiles({ nodes, current }: { nodes: FleetNode[]; current: string }) {
  const counts = useMemo(() => states.map((state) => nodes.filter(state.matches).length), [nodes]);
  return (
    <nav class="tiles" aria-label="Filter by state">
      {states.map((state, i) => (
        <Link
          key={state.id}
          href={withQuery({ state: state.id })}
          class={counts[i] ? state.tone : "plain"}
          aria-current={state.id === current ? "true" : undefined}
        >
          <strong>{counts[i]?.toLocaleString("en")}</strong> {state.label}
        </Link>
      ))}
    </nav>
  );
}

function NoRows({ fleet, session }: { fleet: Fleet; session: Session }) {
  if (!fleet.isComplete) {
    return <Waiting>Loading…</Waiting>;
  }
  if (fleet.nodes.length > 0) {
    return (
      <Empty title="Nothing matches">
        <Link href="/">Show everything</Link>
      </Empty>
    );
  }
  if (session.user) {
    return (
      <Empty title="There is no app that you may see">
        Ask an admin to bind a role to {session.user}, or to one of your groups.
      </Empty>
    );
  }
  return <Empty title="There are no apps yet">Point an AppsSource at a repository, and its apps appear here.</Empty>;
}

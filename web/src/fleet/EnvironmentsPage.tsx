import { useMemo } from "preact/hooks";
import { Link } from "wouter-preact";
import { appPage, useQuery, useTitle } from "../address";
import type { Fleet } from "../api/fleet";
import type { FleetNode } from "../api/types";
import { type Ask, useIntents } from "../intents/useIntents";
import { StatusBadge, Tags } from "../widgets/Badge";
import { Empty } from "../widgets/Notice";
import { VirtualList } from "../widgets/VirtualList";
import { FilterBar } from "./FilterBar";
import { filterNodes } from "./filters";

/** One app, in each of its environments. */
interface Family {
  id: string;
  first: FleetNode;
  members: FleetNode[];
}

/** Where no environment follows another, these words suggest the order. */
const usualOrder = ["dev", "test", "qa", "stag", "uat", "preprod", "prod"];

function inPromotionOrder(members: FleetNode[]): FleetNode[] {
  function leaderCount(member: FleetNode): number {
    let leaders = 0;
    for (let name = member.follows; name && leaders < members.length; leaders++) {
      name = members.find((other) => other.name === name)?.follows;
    }
    return leaders;
  }
  const usualPlace = (member: FleetNode) => usualOrder.findIndex((word) => member.environment?.includes(word));
  return members.toSorted((a, b) => leaderCount(a) - leaderCount(b) || usualPlace(a) - usualPlace(b));
}

/** Leaves out an app that runs in one cluster and names no environment, since there is nothing to set it beside. */
function familiesOf(nodes: FleetNode[]): Family[] {
  const families = new Map<string, Family>();
  for (const node of nodes) {
    if (node.family) {
      const family = families.get(node.family) ?? { id: node.family, first: node, members: [] };
      family.members.push(node);
      families.set(node.family, family);
    }
  }
  return [...families.values()].filter(({ first, members }) => members.length > 1 || first.environment !== first.cluster);
}

export function EnvironmentsPage({ fleet }: { fleet: Fleet }) {
  const search = useQuery().toString();
  const families = useMemo(() => familiesOf(filterNodes(fleet.nodes, search)), [fleet.nodes, search]);
  const { ask, dialog } = useIntents();
  useTitle("Environments");

  return (
    <>
      <h1 class="unseen">Environments</h1>
      <FilterBar nodes={fleet.nodes} />
      <div class="card">
        <VirtualList label="Apps by environment" items={families} rowHeight={130}>
          {({ first, members }) => (
            <div class="family">
              <div class="who">
                <strong>{first.stem}</strong>
                <small>{first.team}</small>
              </div>
              <div class="members">
                {inPromotionOrder(members).map((member) => (
                  <Deployment key={member.id} app={member} ask={ask} />
                ))}
              </div>
            </div>
          )}
        </VirtualList>
        {fleet.isComplete && families.length === 0 && (
          <Empty title="No app here has an environment">Give an AppsSource environments, or label apps with environment.</Empty>
        )}
      </div>
      {dialog}
    </>
  );
}

function Deployment({ app, ask }: { app: FleetNode; ask: Ask }) {
  const images = app.images?.split(" ").map((image) => image.slice(image.lastIndexOf("/") + 1));
  return (
    <div class="deployment">
      <div class="line spread">
        <Link href={appPage(app)} class="name covers" aria-label={`${app.environment}: ${app.name}`}>
          {app.environment}
        </Link>
        <StatusBadge node={app} />
      </div>
      <div class="line">
        {app.running ? <code>{app.running}</code> : <small>Not deployed yet</small>}
        <Tags node={app} />
        <small title={app.images}>{images?.join(", ")}</small>
      </div>
      {app.behind && (
        <div class="line spread">
          <small>
            <code>{app.behind}</code> is waiting
          </small>
          {app.promotable && (
            <button type="button" aria-label={`Promote ${app.name}`} onClick={() => ask("promote", [app])}>
              Promote
            </button>
          )}
        </div>
      )}
    </div>
  );
}

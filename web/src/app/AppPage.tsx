import { returnToList, useQuery, useTitle } from "../address";
import type { Fleet } from "../api/fleet";
import { appAPI } from "../api/http";
import type { Details, FleetNode, Freeze, Tree } from "../api/types";
import { type Resource, useResource } from "../api/useResource";
import { useStream } from "../api/useStream";
import { Ancestors } from "../fleet/Ancestors";
import { type Ask, useIntents } from "../intents/useIntents";
import { HealthBadge, StatusBadge, SyncBadge, Tags } from "../widgets/Badge";
import { Empty, Loaded, Waiting, Warnings } from "../widgets/Notice";
import { Tabs } from "../widgets/Tabs";
import { useKey } from "../widgets/useKey";
import { AppButtons } from "./AppButtons";
import { Diagnosis } from "./Diagnosis";
import { Diff } from "./Diff";
import { Events } from "./Events";
import { Facts } from "./Facts";
import { History } from "./History";
import { Logs } from "./Logs";
import { Objects } from "./Objects";
import { doubtsAboutPods, isPod, liveVersion, useTree } from "./useTree";

const tabs = [
  { id: "", label: "Objects" },
  { id: "diff", label: "Diff" },
  { id: "logs", label: "Logs" },
  { id: "events", label: "Events" },
  { id: "history", label: "History" },
];

export function AppPage({ fleet, namespace, name }: { fleet: Fleet; namespace: string; name: string }) {
  const app = fleet.byID.get(`Application/${namespace}/${name}`);
  useTitle(name);
  if (app) {
    return <App app={app} fleet={fleet} />;
  }
  if (!fleet.isComplete) {
    return <Waiting>Loading…</Waiting>;
  }
  return (
    <Empty title={`There is no app ${namespace}/${name}`} isPage>
      It may have been deleted, or you may have no right to see it.
    </Empty>
  );
}

function App({ app, fleet }: { app: FleetNode; fleet: Fleet }) {
  const tab = useQuery().get("tab") ?? "";
  // Escape closes an open panel instead, whichever listener runs first.
  useKey("Escape", returnToList, "html:not(:has(.panel)) *");
  const { ask, dialog } = useIntents();
  const freezeStream = useStream<Freeze>(appAPI(app, "/freeze"));
  const freeze = freezeStream.value?.message;
  const details = useResource<Details>(appAPI(app), `${app.version} ${Boolean(fleet.outage)}`);
  const tree = useTree(app);
  const isFailing = ["Error", "SyncFailed", "NotRecovered", "NeedsApproval"].includes(app.attention ?? "");

  return (
    <>
      <div class="page-head">
        <Ancestors node={app} fleet={fleet} />
        <div class="line spread wraps">
          <div class="line wraps">
            <h1>{app.name}</h1>
            {(isFailing || (app.syncing && !app.attention)) && <StatusBadge node={app} />}
            <HealthBadge health={app.health} />
            <SyncBadge sync={app.sync} />
            <Tags node={app} />
          </div>
          {details.value && <AppButtons app={app} details={details.value} freeze={freeze} ask={ask} />}
        </div>
      </div>
      <Loaded resource={details}>
        {(value) => (
          <>
            <Diagnosis app={app} details={value} freeze={freeze} objects={tree.value?.objects ?? []} ask={ask} />
            {freezeStream.error && tree.value && (
              <Warnings warnings={[`Whether this app is frozen is not known: ${freezeStream.error}`]} />
            )}
            <Facts app={app} details={value} />
            <Tabs label="About this app" parameter="tab" tabs={tabs} current={tab} />
            <TabContent tab={tab} app={app} details={value} tree={tree} ask={ask} />
          </>
        )}
      </Loaded>
      {dialog}
    </>
  );
}

interface TabContentProps {
  tab: string;
  app: FleetNode;
  details: Details;
  tree: Resource<Tree>;
  ask: Ask;
}

function TabContent({ tab, app, details, tree, ask }: TabContentProps) {
  switch (tab) {
    case "diff":
      return tree.value || tree.error ? (
        <Diff path={appAPI(app, "/diff")} version={diffVersion(details, tree.value)} />
      ) : (
        <Waiting>Loading…</Waiting>
      );
    case "logs":
      return (
        <Loaded resource={tree}>
          {(value) => <Logs app={app} pods={value.objects?.filter(isPod) ?? []} doubts={doubtsAboutPods(value)} />}
        </Loaded>
      );
    case "events":
      return <Events path={appAPI(app, "/events")} />;
    case "history":
      return <History app={app} details={details} ask={ask} />;
    default:
      return <Loaded resource={tree}>{(value) => <Objects app={app} details={details} tree={value} ask={ask} />}</Loaded>;
  }
}

/** Changes when either side of the diff does. */
function diffVersion(details: Details, tree?: Tree): string {
  return JSON.stringify([details.compared, details.spec, liveVersion(tree)]);
}

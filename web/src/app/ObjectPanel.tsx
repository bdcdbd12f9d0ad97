import { useEffect, useRef, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { appPage, setQuery, useQuery } from "../address";
import { appAPI } from "../api/http";
import type { Action, Details, FleetNode, TreeObject } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { Ago } from "../widgets/Ago";
import { HealthBadge, healthTones, SyncBadge } from "../widgets/Badge";
import { Notice } from "../widgets/Notice";
import { Tabs } from "../widgets/Tabs";
import { useKey } from "../widgets/useKey";
import { qualifiedName, sentence } from "../words";
import { ActionDialog } from "./ActionDialog";
import { Events } from "./Events";
import { Logs } from "./Logs";
import { Manifest } from "./Manifest";
import { atAndBeneath, isPod } from "./useTree";

interface ObjectPanelProps {
  app: FleetNode;
  details: Details;
  objects: TreeObject[];
  object: TreeObject;
  /** Why some pods may be missing. */
  doubts: string[];
  ask: Ask;
}

export function ObjectPanel({ app, details, objects, object, doubts, ask }: ObjectPanelProps) {
  const [action, setAction] = useState<Action>();
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    heading.current?.focus({ preventScroll: true });
    heading.current?.closest("section")?.scrollIntoView({ block: "nearest" });
    document.querySelector(".box[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, []);
  function close() {
    setQuery({ object: "", view: "", container: "", previous: "" });
    const row = document.querySelector<HTMLElement>(".object-row.selected a, .box[aria-current]");
    // On a phone the list is hidden until the panel has gone.
    setTimeout(() => row?.focus());
  }
  useKey("Escape", close);

  const pods = atAndBeneath(objects, object).filter(isPod);
  const exists = Boolean(object.version);
  const wanted = useQuery().get("view");
  const tabs = [
    { id: "events", label: "Events", isOffered: exists },
    // An open log stays while a rollout has no pod.
    { id: "logs", label: "Logs", isOffered: pods.length > 0 || (exists && wanted === "logs") },
    { id: "live", label: "Live YAML", isOffered: exists },
    { id: "desired", label: "Desired YAML", isOffered: !object.owner && !object.extra },
  ].filter((tab) => tab.isOffered);
  const view = (tabs.find((tab) => tab.id === wanted) ?? tabs[0])?.id ?? "";
  const about = { object: object.id };

  return (
    <section class="card panel" aria-labelledby="object-title">
      <div class="line spread">
        <h2 id="object-title" tabIndex={-1} ref={heading}>
          <span class="muted">{object.kind}</span> {qualifiedName(object)}
        </h2>
        <button type="button" class="quiet" onClick={close}>
          Close
        </button>
      </div>
      <div class="line wraps">
        <HealthBadge health={object.health} />
        <SyncBadge sync={object.sync} />
        <small>{object.summary}</small>
        {object.created && (
          <small>
            Created <Ago time={object.created} />
          </small>
        )}
      </div>
      {object.unreadable && <Notice tone="warn">{sentence(object.unreadable)}</Notice>}
      {object.message && <Notice tone={healthTones[object.health ?? "Unknown"]}>{sentence(object.message)}</Notice>}
      <div class="buttons">
        {object.actions
          ?.filter((offered) => !offered.disabled)
          .map((offered) => (
            <button key={offered.name} type="button" onClick={() => setAction(offered)}>
              {sentence(offered.name.replaceAll("-", " "))}
            </button>
          ))}
        {details.mayOperate && object.sync === "OutOfSync" && (
          <button type="button" onClick={() => ask("sync", [app], { only: [object.id] })}>
            Sync only this
          </button>
        )}
        {object.group === "argoproj.io" && object.kind === "Application" && (
          <Link class="button" href={appPage(object)}>
            Open this app
          </Link>
        )}
      </div>
      <Tabs label="About this object" parameter="view" tabs={tabs} current={view} />
      {view === "events" && <Events path={appAPI(app, "/events", about)} />}
      {view === "logs" && <Logs app={app} beneath={object.id} pods={pods} doubts={doubts} />}
      {view === "live" && <Manifest path={appAPI(app, "/live", about)} version={object.version} />}
      {view === "desired" && <Manifest path={appAPI(app, "/desired", about)} version={`${details.compared} ${details.spec}`} />}
      {action && <ActionDialog app={app} object={object} action={action} onClose={() => setAction(undefined)} />}
    </section>
  );
}

import { Link } from "wouter-preact";
import { withQuery } from "../address";
import type { Details, FleetNode, TreeObject } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { attentions } from "../widgets/Badge";
import { Notice } from "../widgets/Notice";
import { qualifiedName, sentence } from "../words";
import { atAndBeneath, isPod } from "./useTree";

interface DiagnosisProps {
  app: FleetNode;
  details: Details;
  freeze?: string;
  objects: TreeObject[];
  ask: Ask;
}

/** Finds the object that is furthest down among the broken ones, since a Deployment fails only because its pods do. */
function findCulprit(objects: TreeObject[]): TreeObject | undefined {
  const isBroken = (object: TreeObject) => object.health === "Degraded";
  const root = objects.find(
    (object) => !object.owner && (isBroken(object) || (object.health === "Progressing" && hasBrokenPod(object))),
  );
  function hasBrokenPod(top: TreeObject) {
    return atAndBeneath(objects, top).some(isBroken);
  }
  const family = root ? atAndBeneath(objects, root) : [];
  return family.find((object) => isPod(object) && isBroken(object)) ?? family.findLast(isBroken);
}

/** For a pod, it leads to the log of the container that fails. */
function addressOf(culprit: TreeObject): string {
  const view = isPod(culprit) ? "logs" : "";
  return withQuery({ tab: "", object: culprit.id, view, container: culprit.failing ?? "", previous: "", filter: "" });
}

/** Says why an app is not well, and leads to the next step. */
export function Diagnosis({ app, details, freeze, objects, ask }: DiagnosisProps) {
  const culprit = findCulprit(objects);
  const reason = app.reason ?? "";
  const isExplained = (type: string) =>
    type === "Paused" || type === "Pinned" || (app.awaitsDeletion && type === "ComparisonError");
  const otherConditions = details.conditions?.filter(({ type, message }) => !reason.includes(message) && !isExplained(type));

  const nextSteps = (
    <>
      {culprit && (
        <Link class="button" href={addressOf(culprit)}>
          {isPod(culprit) ? "Read its log" : "Look at it"}
        </Link>
      )}
      {app.attention === "SyncFailed" && (
        <Link class="button" href={withQuery({ tab: "history" })}>
          See the sync
        </Link>
      )}
      {app.attention === "OutOfSync" && (
        <Link class="button" href={withQuery({ tab: "diff" })}>
          See the diff
        </Link>
      )}
      {details.mayOperate && (app.digest || details.awaitsConfirmation) && (
        <button type="button" onClick={() => ask(app.digest ? "approve" : "confirm", [app])}>
          Review the deletion…
        </button>
      )}
    </>
  );

  return (
    <>
      {(reason || culprit) && (
        <Notice
          tone={culprit ? "bad" : app.attention ? attentions[app.attention].tone : "plain"}
          title={sentence(reason)}
          actions={nextSteps}
        >
          {culprit && !reason.includes(`${culprit.kind} ${culprit.name} `) && (
            <span>
              {culprit.kind} <code>{qualifiedName(culprit)}</code>: {culprit.message || culprit.summary}
            </span>
          )}
        </Notice>
      )}
      {otherConditions?.map(({ type, message }) => (
        <Notice key={type + message} tone={type.endsWith("Error") ? "bad" : "warn"}>
          {sentence(message)}
        </Notice>
      ))}
      {freeze && !reason.includes(freeze) && <Notice tone="busy">The {freeze}</Notice>}
    </>
  );
}

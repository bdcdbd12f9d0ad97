import type { Change, Preview } from "../api/types";
import { useResource } from "../api/useResource";
import { Badge, type Tone } from "../widgets/Badge";
import { Empty, Loaded, Notice, Waiting, Warnings } from "../widgets/Notice";
import { qualifiedName, sentence, shortRevisions } from "../words";
import { Patch } from "./Patch";

interface DiffProps {
  path: string;
  version?: string;
  /** The IDs of the objects to show, if not all. */
  only?: string[];
  /** It is unset where no sync has been chosen yet. */
  prunes?: boolean;
}

function idOf(change: Change): string {
  return `${change.group ?? ""}:${change.kind}:${change.namespace ?? ""}/${change.name}`;
}

/** Shows nothing of a diff that is out of date. */
export function Diff({ path, version, only, prunes }: DiffProps) {
  const preview = useResource<Preview>(path, version);
  if (preview.isOutdated || (!preview.value && !preview.error)) {
    return <Waiting>Comparing the cluster with git…</Waiting>;
  }
  return (
    <Loaded resource={preview}>
      {({ revisions, objects, warnings, approximate }) => {
        const changes = (objects ?? []).filter((change) => !only || only.includes(idOf(change)));
        return (
          <div class="diff">
            {approximate && changes.length > 0 && (
              <Notice tone="warn" title="This diff is approximate">
                An exact one takes dry runs and the controller's settings, and some of that was refused. The objects do differ,
                but a line may show a default, or lack an edit that was made in the cluster.
              </Notice>
            )}
            <Warnings warnings={warnings} />
            {changes.length === 0 ? (
              <Empty title={`The cluster matches ${shortRevisions(revisions)}`} />
            ) : (
              <p class="muted">
                From the cluster (−) to <code>{shortRevisions(revisions)}</code> (+)
              </p>
            )}
            {changes.map((change) => (
              <ChangeView key={idOf(change)} change={change} prunes={prunes} />
            ))}
          </div>
        );
      }}
    </Loaded>
  );
}

function describe({ action }: Change, prunes?: boolean): [Tone, string] {
  if (action !== "deleted") {
    return [action === "held" ? "warn" : "plain", sentence(action)];
  }
  if (prunes === undefined) {
    return ["warn", "Left git: a prune deletes it"];
  }
  return prunes ? ["bad", "Deleted"] : ["plain", "Left git, and stays"];
}

function ChangeView({ change, prunes }: { change: Change; prunes?: boolean }) {
  const [tone, label] = describe(change, prunes);
  return (
    <div class="card change">
      <div class="line wraps">
        <span>
          {change.kind} <strong>{qualifiedName(change)}</strong>
        </span>
        <Badge tone={tone}>{label}</Badge>
        {change.note && <span class="muted">{sentence(change.note)}</span>}
      </div>
      {change.diff && <Patch text={change.diff} />}
    </div>
  );
}

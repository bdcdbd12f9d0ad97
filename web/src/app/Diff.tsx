import type { Change, Preview } from "../api/types";
import { useResource } from "../api/useResource";
import { Badge, type Tone } from "../widgets/Badge";
import { Empty, Loaded, Notice, Waiting, Warnings } from "../widgets/Notice";
import { qualifiedName, sentence, shortRevisions } from "../words";
import { Patch } from "./Patch";

/** Shows nothing of a diff that is out of date. */
export function Diff({ path, version }: { path: string; version: string }) {
  const preview = useResource<Preview>(path, version);
  if (preview.isOutdated || (!preview.value && !preview.error)) {
    return <Waiting>Comparing the cluster with git…</Waiting>;
  }
  const current = preview.error ? { ...preview, value: undefined } : preview;
  return <Loaded resource={current}>{(value) => <DiffView preview={value} />}</Loaded>;
}

interface DiffViewProps {
  preview: Preview;
  /** The IDs of the objects to show, if not all. */
  only?: string[];
  /** It is unset where no sync has been chosen yet. */
  prunes?: boolean;
}

function idOf(change: Change): string {
  return `${change.group ?? ""}:${change.kind}:${change.namespace ?? ""}/${change.name}`;
}

export function DiffView({ preview, only, prunes }: DiffViewProps) {
  const { objects, warnings, approximate } = preview;
  const revisions = shortRevisions(preview.revisions);
  const changes = (objects ?? []).filter((change) => !only || only.includes(idOf(change)));
  let noChanges = only ? `The chosen objects match ${revisions}` : `The cluster matches ${revisions}`;
  if (approximate) {
    noChanges = `No difference from ${revisions} could be seen, but there may be one`;
  }
  return (
    <div class="diff">
      {approximate && (
        <Notice tone="warn" title="This diff is approximate">
          An exact one takes dry runs and the controller's settings, and some of that was refused. A line may show a default, and
          an edit that was made in the cluster may be missing.
        </Notice>
      )}
      <Warnings warnings={warnings} />
      {changes.length === 0 ? (
        <Empty title={noChanges} />
      ) : (
        <p class="muted">
          From the cluster (−) to <code>{revisions}</code> (+)
        </p>
      )}
      {changes.map((change) => (
        <ChangeView key={idOf(change)} change={change} prunes={prunes} />
      ))}
    </div>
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

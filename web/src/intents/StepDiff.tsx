import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import { appAPI } from "../api/http";
import type { FleetNode, IntentOptions, Plan, Preview } from "../api/types";
import { useResource } from "../api/useResource";
import { DiffView } from "../app/Diff";
import { liveVersion, useTree } from "../app/useTree";
import { Loaded, Waiting } from "../widgets/Notice";

/** A diff that is not on screen has none. One that failed counts as shown, so that an app which only the controller can render can be synced. */
type Progress = "loading" | "shown" | undefined;

/** Keeps track of a dialog's diffs, since nothing is confirmed while one loads. */
export function useDiffProgress() {
  const [byApp, setByApp] = useState<Record<string, Progress>>({});
  const note = useCallback((id: string, progress: Progress) => setByApp((last) => ({ ...last, [id]: progress })), []);
  return {
    note,
    isShown: (app: FleetNode) => byApp[app.id] === "shown",
    isAnyLoading: Object.values(byApp).includes("loading"),
  };
}

interface StepDiffProps {
  app: FleetNode;
  plan: Plan;
  options: IntentOptions;
  /** A selection has too many diffs to make them all, so each waits to be asked for. */
  isFolded: boolean;
  onProgress(id: string, progress: Progress): void;
}

export function StepDiff(props: StepDiffProps) {
  const [isOpen, setOpen] = useState(false);
  if (!props.isFolded) {
    return <DiffOfTree {...props} />;
  }
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Diff of {props.app.name}</summary>
      {isOpen && <DiffOfTree {...props} />}
    </details>
  );
}

/** Waits for the app's objects, whose changes say when the diff must be made again. */
function DiffOfTree(props: StepDiffProps) {
  const tree = useTree(props.app);
  if (!tree.value && !tree.error) {
    return <Comparing {...props} />;
  }
  return <CurrentDiff {...props} version={liveVersion(tree.value)} />;
}

function Comparing(props: StepDiffProps) {
  useProgress(props, "loading");
  return <Waiting>Comparing the cluster with git…</Waiting>;
}

/** An outdated diff stays, and says so. Otherwise an app whose objects never rest could never be synced. */
function CurrentDiff({ version, ...props }: StepDiffProps & { version: string }) {
  const { app, plan, options } = props;
  const preview = useResource<Preview>(diffPath(app, plan), version);
  if (!preview.value && !preview.error) {
    return <Comparing {...props} />;
  }
  return (
    <>
      <Shown {...props} />
      {preview.isOutdated && <Waiting>The cluster has changed since this diff. Comparing again…</Waiting>}
      <Loaded resource={preview}>
        {(value) => <DiffView preview={value} only={options.only} prunes={Boolean(options.prune || plan.prunes)} />}
      </Loaded>
    </>
  );
}

function Shown(props: StepDiffProps) {
  useProgress(props, "shown");
  return null;
}

function useProgress({ app, onProgress }: StepDiffProps, progress: Progress) {
  useLayoutEffect(() => {
    onProgress(app.id, progress);
    return () => onProgress(app.id, undefined);
  }, [app.id, progress, onProgress]);
}

/** The diff is of the very revisions that the plan syncs. */
function diffPath(app: FleetNode, plan: Plan): string {
  if (plan.history !== undefined) {
    return appAPI(app, "/diff", { history: String(plan.history) });
  }
  const revisions = (plan.revisions ?? []).map((revision) => ["revision", revision]);
  return appAPI(app, "/diff", revisions);
}

import { useEffect, useState } from "preact/hooks";
import { appAPI } from "../api/http";
import type { FleetNode, IntentOptions, Plan, Verb } from "../api/types";
import { Diff } from "../app/Diff";
import { Dialog } from "../widgets/Dialog";
import { Notice, Waiting } from "../widgets/Notice";
import { count } from "../words";
import { IntentForm } from "./IntentForm";
import { carryOut, makePlans, type Step } from "./requests";
import { deletionCount, StepView } from "./StepView";
import { isAboutProjects, isSync, verbs } from "./verbs";

export interface Intent {
  verb: Verb;
  targets: FleetNode[];
  options: IntentOptions;
}

export function IntentDialog({ verb, targets, options: initial, onClose }: Intent & { onClose(): void }) {
  const [options, setOptions] = useState(initial);
  const [outcome, setOutcome] = useState<Step[] | "running">();
  const { steps, planAgain } = usePlans(verb, targets, options);

  const plans = steps?.flatMap((step) => step.plan ?? []) ?? [];
  const deletions = plans.reduce((sum, plan) => sum + deletionCount(plan), 0);
  const freeze = plans.find((plan) => plan.freeze)?.freeze;
  const isReady = plans.length > 0 && !outcome && (!freeze || Boolean(options.overruleFreeze));
  const only = targets.length === 1 ? targets[0] : undefined;
  const title = `${verbs[verb].label} ${describeTargets(verb, targets)}`;

  async function goAhead() {
    setOutcome("running");
    const results = await carryOut(verb, steps ?? [], options);
    const hasNewFailure = results.some((result, i) => result.error && !steps?.[i]?.error);
    if (hasNewFailure) {
      setOutcome(results);
    } else {
      onClose();
    }
  }

  if (Array.isArray(outcome)) {
    const failed = outcome.filter((step) => !step.isDone);
    const lookAgain = () => {
      setOutcome(undefined);
      planAgain(failed.map((step) => step.target));
    };
    return (
      <Dialog title={title} confirm="Look again" isReady onConfirm={lookAgain} onClose={onClose}>
        {!only && (
          <Notice tone="plain">
            Done for {outcome.length - failed.length} of {outcome.length}.
          </Notice>
        )}
        {failed.map((step) => (
          <StepView key={step.target.id} step={step} isAlone={Boolean(only)} />
        ))}
      </Dialog>
    );
  }

  const confirm = options.dryRun ? "Dry run" : verbs[verb].label + (deletions ? ` and delete ${count(deletions, "object")}` : "");
  return (
    <Dialog title={title} confirm={confirm} isReady={isReady} isDangerous={deletions > 0} onConfirm={goAhead} onClose={onClose}>
      <IntentForm verb={verb} isForOne={Boolean(only)} freeze={freeze} options={options} onChange={setOptions} />
      {!steps && <Waiting>Working out what this does…</Waiting>}
      {steps?.toSorted(byWeight).map((step) => (
        <StepView key={step.target.id} step={step} isAlone={Boolean(only)} />
      ))}
      {only && plans[0] && isSync(verb) && (
        <Diff path={diffPath(only, plans[0], options)} only={options.only} prunes={Boolean(options.prune)} />
      )}
      {outcome === "running" && <Waiting>Working…</Waiting>}
    </Dialog>
  );
}

/** Plans again whenever an option changes that bears on the plans. Until then there are no steps, and nothing can be confirmed. */
function usePlans(verb: Verb, allTargets: FleetNode[], { prune, dryRun, revision, only, history }: IntentOptions) {
  const [targets, planAgain] = useState(allTargets);
  const [made, setMade] = useState<{ targets: FleetNode[]; question: string; steps: Step[] }>();
  const question = JSON.stringify({ prune, dryRun, revision, only, history });

  useEffect(() => {
    const request = new AbortController();
    makePlans(verb, targets, JSON.parse(question), request.signal).then(
      (steps) => request.signal.aborted || setMade({ targets, question, steps }),
    );
    return () => request.abort();
  }, [verb, targets, question]);

  return { steps: made?.question === question && made.targets === targets ? made.steps : undefined, planAgain };
}

/** What deletes comes first, and then what cannot be done. */
function byWeight(a: Step, b: Step): number {
  const weight = ({ plan }: Step) => (plan ? deletionCount(plan) : 0.5);
  return weight(b) - weight(a);
}

function describeTargets(verb: Verb, targets: FleetNode[]): string {
  if (isAboutProjects(verb)) {
    return targets.length === 1 ? `the project ${targets[0]?.project}` : count(targets.length, "project");
  }
  if (verb === "approve") {
    return targets.length === 1 ? `the deletion in ${targets[0]?.name}` : count(targets.length, "deletion");
  }
  return targets.length === 1 ? `${targets[0]?.name}` : count(targets.length, "app");
}

/** The diff is of the very revisions that the plan syncs. */
function diffPath(app: FleetNode, plan: Plan, { history }: IntentOptions): string {
  if (history !== undefined) {
    return appAPI(app, "/diff", { history: String(history) });
  }
  return appAPI(
    app,
    "/diff",
    (plan.revisions ?? []).map((revision) => ["revision", revision]),
  );
}

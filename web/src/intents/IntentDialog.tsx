import { useEffect, useRef, useState } from "preact/hooks";
import type { FleetNode, IntentOptions, Verb } from "../api/types";
import { Dialog } from "../widgets/Dialog";
import { Notice, Waiting } from "../widgets/Notice";
import { count } from "../words";
import { IntentForm } from "./IntentForm";
import { carryOut, type Step } from "./requests";
import { StepDiff, useDiffProgress } from "./StepDiff";
import { deletionCount, StepView } from "./StepView";
import { usePlans } from "./usePlans";
import { isAboutProjects, isSync, verbs } from "./verbs";

export interface Intent {
  verb: Verb;
  targets: FleetNode[];
  options: IntentOptions;
}

export function IntentDialog({ verb, targets: allTargets, options: initial, onClose }: Intent & { onClose(): void }) {
  const [options, setOptions] = useState(initial);
  const { targets, steps, planAgain } = usePlans(verb, allTargets, options);
  const { progress, outcome, start, stop, reset } = useRun(onClose);
  const diffs = useDiffProgress();
  const only = allTargets.length === 1 ? allTargets[0] : undefined;
  const title = `${verbs[verb].label} ${describeTargets(verb, targets)}`;

  // The tick is for the freezes that were on screen. It lapses if a later plan shows others.
  const frozen = steps?.filter((step) => step.plan?.freeze) ?? [];
  const freezes = JSON.stringify(frozen.map((step) => [step.target.id, step.plan?.freeze]));
  const [overruled, setOverruled] = useState("");
  const overruleFreeze = overruled === freezes;

  const runnable = steps?.filter(({ plan }) => plan && (overruleFreeze || !plan.freeze)) ?? [];
  const deletions = runnable.reduce((sum, { plan }) => sum + (plan ? deletionCount(plan) : 0), 0);
  const awaitsDiff = isSync(verb) && (only ? !diffs.isShown(only) : diffs.isAnyLoading);
  const isReady = runnable.length > 0 && !progress && !awaitsDiff;

  if (outcome) {
    const doneIDs = new Set(outcome.filter((step) => step.isDone).map((step) => step.target.id));
    const remaining = targets.filter((target) => !doneIDs.has(target.id));
    const lookAgain = () => {
      reset();
      planAgain(remaining);
    };
    const confirm = remaining.length > 0 ? "Look again" : undefined;
    return (
      <Dialog title={title} confirm={confirm} isReady onConfirm={lookAgain} onClose={onClose}>
        <Outcome steps={outcome} total={targets.length} isAlone={Boolean(only)} />
      </Dialog>
    );
  }

  let confirm = options.dryRun ? "Dry run" : verbs[verb].label;
  if (runnable.length > 0 && runnable.length < targets.length) {
    confirm += ` ${runnable.length} of ${targets.length}`;
  }
  if (deletions > 0) {
    confirm += ` and delete ${count(deletions, "object")}`;
  }
  const goAhead = () => start((signal) => carryOut(verb, runnable, { ...options, overruleFreeze }, signal));

  return (
    <Dialog
      title={title}
      confirm={confirm}
      isReady={isReady}
      isDangerous={deletions > 0}
      isBusy={Boolean(progress)}
      onConfirm={goAhead}
      onClose={progress ? stop : onClose}
    >
      {progress && (
        <Waiting>{progress === "running" ? "Working…" : "Stopping, once the requests that are sent have ended…"}</Waiting>
      )}
      <fieldset class="step" disabled={Boolean(progress)}>
        <IntentForm verb={verb} app={only} options={options} onChange={setOptions} />
        {frozen.length > 0 && (
          <label class="check">
            <input type="checkbox" checked={overruleFreeze} onChange={() => setOverruled(overruleFreeze ? "" : freezes)} />
            Overrule the freeze{!only && ` for ${count(frozen.length, "app")}`}
          </label>
        )}
      </fieldset>
      {!steps && <Waiting>Working out what this does…</Waiting>}
      {steps?.toSorted(byWeight).map((step) => (
        <StepView key={step.target.id} step={step} isAlone={Boolean(only)} overrulesFreeze={overruleFreeze}>
          {isSync(verb) && step.plan && (
            <StepDiff app={step.target} plan={step.plan} options={options} isFolded={!only} onProgress={diffs.note} />
          )}
        </StepView>
      ))}
    </Dialog>
  );
}

/** Runs the steps. It closes the dialog if all of them succeed, unless the person has asked to stop and so must hear what was done. */
function useRun(onClose: () => void) {
  const [progress, setProgress] = useState<"running" | "stopping">();
  const [outcome, setOutcome] = useState<Step[]>();
  const queue = useRef<AbortController>();
  // Leaving the page stops the queue too.
  useEffect(() => () => queue.current?.abort(), []);

  async function start(run: (stop: AbortSignal) => Promise<Step[]>) {
    queue.current = new AbortController();
    const { signal } = queue.current;
    setProgress("running");
    const results = await run(signal);
    if (!signal.aborted && results.every((step) => step.isDone)) {
      onClose();
      return;
    }
    setProgress(undefined);
    setOutcome(results);
  }

  function stop() {
    queue.current?.abort();
    setProgress("stopping");
  }

  return { progress, outcome, start, stop, reset: () => setOutcome(undefined) };
}

function Outcome({ steps, total, isAlone }: { steps: Step[]; total: number; isAlone: boolean }) {
  const done = steps.filter((step) => step.isDone);
  const failed = steps.filter((step) => step.error);
  const untried = total - done.length - failed.length;
  return (
    <>
      {(!isAlone || failed.length === 0) && (
        <Notice tone="plain" title={`Done for ${done.length} of ${total}`} isAlert>
          {done.map((step) => step.target.name).join(", ")}
        </Notice>
      )}
      {untried > 0 && <p>Nothing was sent for {untried} of them.</p>}
      {failed.map((step) => (
        <StepView key={step.target.id} step={step} isAlone={isAlone} />
      ))}
    </>
  );
}

/** What deletes comes first, and then what is frozen or cannot be done. */
function byWeight(a: Step, b: Step): number {
  const weight = ({ plan }: Step) => (plan ? deletionCount(plan) + (plan.freeze ? 0.5 : 0) : 0.5);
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

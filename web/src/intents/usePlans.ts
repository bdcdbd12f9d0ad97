import { useEffect, useState } from "preact/hooks";
import type { FleetNode, IntentOptions, Verb } from "../api/types";
import { makePlans, type Step } from "./requests";

/** Plans again whenever an option changes that bears on the plans. Until then there are no steps, and nothing can be confirmed. */
export function usePlans(verb: Verb, allTargets: FleetNode[], { prune, dryRun, revision, only, history }: IntentOptions) {
  const [targets, planAgain] = useState(allTargets);
  const [made, setMade] = useState<{ targets: FleetNode[]; question: string; steps: Step[] }>();
  const question = JSON.stringify({ prune, dryRun, revision, only, history });
  // The server would take an empty choice for the whole app.
  const isNothingChosen = only?.length === 0;

  useEffect(() => {
    const request = new AbortController();
    makePlans(verb, isNothingChosen ? [] : targets, JSON.parse(question), request.signal).then(
      (steps) => request.signal.aborted || setMade({ targets, question, steps }),
    );
    return () => request.abort();
  }, [verb, targets, question, isNothingChosen]);

  const steps = made?.question === question && made.targets === targets ? made.steps : undefined;
  return { targets, steps, planAgain };
}

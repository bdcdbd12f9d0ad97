import { messageOf, post } from "../api/http";
import type { FleetNode, IntentOptions, Plan, Verb } from "../api/types";

/** This leaves the browser some of its six connections for the rest of the page. */
const requestsAtOnce = 4;

/** How far one target has come. */
export interface Step {
  target: FleetNode;
  plan?: Plan;
  error?: string;
  isDone?: boolean;
}

function intentOf(verb: Verb, { kind, namespace, name }: FleetNode, options: IntentOptions) {
  return { ...options, verb, kind, namespace, name };
}

/** One failure stops no other step. Once stop is aborted, the steps that have not begun are left as they are. */
async function forEachStep(steps: Step[], advance: (step: Step) => Promise<Step>, stop?: AbortSignal): Promise<Step[]> {
  const results = [...steps];
  const queue = steps.entries();
  async function work() {
    for (const [i, step] of queue) {
      if (stop?.aborted) {
        return;
      }
      results[i] = await advance(step).catch((error) => ({ target: step.target, error: messageOf(error) }));
    }
  }
  await Promise.all(Array.from({ length: requestsAtOnce }, work));
  return results;
}

export function makePlans(verb: Verb, targets: FleetNode[], options: IntentOptions, stop?: AbortSignal): Promise<Step[]> {
  return forEachStep(
    targets.map((target) => ({ target })),
    async ({ target }) => ({ target, plan: await post<Plan>("/api/plan", intentOf(verb, target, options), stop) }),
    stop,
  );
}

/**
 * The server refuses a step whose plan is no longer the one that was shown.
 * A request that is under way is never aborted, since only its answer says whether it took effect.
 */
export function carryOut(verb: Verb, steps: Step[], options: IntentOptions, stop?: AbortSignal): Promise<Step[]> {
  async function advance(step: Step): Promise<Step> {
    if (!step.plan) {
      return step;
    }
    const overruleFreeze = Boolean(options.overruleFreeze && step.plan.freeze);
    await post("/api/do", { ...intentOf(verb, step.target, options), overruleFreeze, digest: step.plan.digest });
    return { ...step, isDone: true };
  }
  return forEachStep(steps, advance, stop);
}

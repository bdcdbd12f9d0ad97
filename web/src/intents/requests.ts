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

/** One failure stops no other step. */
async function forEachStep(steps: Step[], advance: (step: Step) => Promise<Step>): Promise<Step[]> {
  const results = [...steps];
  const queue = steps.entries();
  async function work() {
    for (const [i, step] of queue) {
      results[i] = await advance(step).catch((error) => ({ target: step.target, error: messageOf(error) }));
    }
  }
  await Promise.all(Array.from({ length: requestsAtOnce }, work));
  return results;
}

export function makePlans(verb: Verb, targets: FleetNode[], options: IntentOptions, signal?: AbortSignal): Promise<Step[]> {
  return forEachStep(
    targets.map((target) => ({ target })),
    async ({ target }) => ({ target, plan: await post<Plan>("/api/plan", intentOf(verb, target, options), signal) }),
  );
}

/** The server refuses a step whose plan is no longer the one that was shown. */
export function carryOut(verb: Verb, steps: Step[], options: IntentOptions): Promise<Step[]> {
  return forEachStep(steps, async (step) => {
    if (!step.plan) {
      return step;
    }
    await post("/api/do", { ...intentOf(verb, step.target, options), digest: step.plan.digest });
    return { ...step, isDone: true };
  });
}

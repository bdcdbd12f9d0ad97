import type { ComponentChildren } from "preact";
import type { Plan } from "../api/types";
import { Notice, Warnings } from "../widgets/Notice";
import { count, qualifiedName, sentence } from "../words";
import type { Step } from "./requests";

export function deletionCount(plan: Plan): number {
  return (plan.deletes?.length ?? 0) + plan.unlisted;
}

interface StepViewProps {
  step: Step;
  isAlone: boolean;
  overrulesFreeze?: boolean;
  children?: ComponentChildren;
}

/** Says what will happen to one target, or why nothing will. */
export function StepView({ step: { target, plan, error }, isAlone, overrulesFreeze, children }: StepViewProps) {
  if (!plan) {
    return (
      <Notice tone="bad" title={isAlone ? undefined : qualifiedName(target)} isAlert={isAlone}>
        {sentence(error ?? "")}
      </Notice>
    );
  }
  return (
    <div class="step">
      <p>
        {!isAlone && <strong>{qualifiedName(target)}: </strong>}
        {plan.summary}.
      </p>
      {plan.freeze && (
        <Notice tone="warn" title={`The ${plan.freeze}`}>
          {overrulesFreeze ? "This overrules the freeze." : "Nothing is done to this app, unless you overrule the freeze."}
        </Notice>
      )}
      {deletionCount(plan) > 0 && (
        <Notice tone="bad" title={`This deletes ${count(deletionCount(plan), "object")}`}>
          <ul class="deletes">
            {plan.deletes?.map((object) => (
              <li key={`${object.kind} ${qualifiedName(object)} ${object.note}`}>
                {object.kind} <code>{qualifiedName(object)}</code> {object.note && <span class="muted">({object.note})</span>}
              </li>
            ))}
            {plan.unlisted > 0 && (
              <li>{plan.unlisted} of them are not listed: another installation serves them, or the list is too long to store.</li>
            )}
          </ul>
        </Notice>
      )}
      <Warnings warnings={plan.warnings} />
      {children}
    </div>
  );
}

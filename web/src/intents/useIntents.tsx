import { useState } from "preact/hooks";
import type { FleetNode, IntentOptions, Verb } from "../api/types";
import { type Intent, IntentDialog } from "./IntentDialog";
import { isAboutProjects } from "./verbs";

/** Opens the dialog that shows what a verb would do to its targets, and asks whether to go ahead. */
export type Ask = (verb: Verb, targets: FleetNode[], options?: IntentOptions) => void;

export function useIntents() {
  const [intent, setIntent] = useState<Intent>();
  const ask: Ask = (verb, targets, options = {}) => {
    const oneForEachProject = [...new Map(targets.map((target) => [target.project, target])).values()];
    setIntent({ verb, targets: isAboutProjects(verb) ? oneForEachProject : targets, options });
  };
  // A dialog closes only itself, and never one that was opened after it.
  const close = () => setIntent((current) => (current === intent ? undefined : current));
  return { ask, dialog: intent && <IntentDialog {...intent} onClose={close} /> };
}

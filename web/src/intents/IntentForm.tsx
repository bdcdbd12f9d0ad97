import type { IntentOptions, Verb } from "../api/types";
import { Notice } from "../widgets/Notice";
import { isSync } from "./verbs";

interface IntentFormProps {
  verb: Verb;
  isForOne: boolean;
  /** The freeze that a sync would have to overrule. */
  freeze?: string;
  options: IntentOptions;
  onChange(options: IntentOptions): void;
}

const freezeLengths = [
  { minutes: 0, label: "Until it is thawed" },
  { minutes: 60, label: "An hour" },
  { minutes: 240, label: "Four hours" },
  { minutes: 1440, label: "A day" },
  { minutes: 10_080, label: "A week" },
];

export function IntentForm({ verb, isForOne, freeze, options, onChange }: IntentFormProps) {
  const checkbox = (name: "prune" | "dryRun" | "hard" | "overruleFreeze", label: string) => (
    <label class="check">
      <input
        type="checkbox"
        name={name}
        checked={options[name]}
        onChange={() => onChange({ ...options, [name]: !options[name] })}
      />
      {label}
    </label>
  );
  const text = (name: "reason" | "revision", label: string) => (
    <label class="field">
      {label}
      <input
        name={name}
        required={verb === "freeze"}
        maxLength={500}
        value={options[name] ?? ""}
        onInput={(event) => onChange({ ...options, [name]: event.currentTarget.value })}
      />
    </label>
  );

  return (
    <>
      {isSync(verb) && (
        <div class="options">
          {checkbox("prune", "Prune: delete what has left git")}
          {checkbox("dryRun", "Dry run: write nothing")}
        </div>
      )}
      {verb === "sync" && isForOne && !options.only && (
        <details>
          <summary>Sync another revision</summary>
          <label class="field">
            Commit, tag or branch
            <input name="revision" onChange={(event) => onChange({ ...options, revision: event.currentTarget.value })} />
          </label>
        </details>
      )}
      {(verb === "rollback" || options.revision) && text("reason", "Reason, shown while the app is pinned")}
      {verb === "refresh" && checkbox("hard", "Render again, even if no source has changed")}
      {verb === "freeze" && (
        <>
          {text("reason", "Reason, shown on every app that waits")}
          <label class="field">
            For how long
            <select onChange={(event) => onChange({ ...options, minutes: Number(event.currentTarget.value) })}>
              {freezeLengths.map(({ minutes, label }) => (
                <option key={minutes} value={minutes}>
                  {label}
                </option>
              ))}
            </select>
          </label>
        </>
      )}
      {freeze && (
        <Notice tone="warn" title={`The ${freeze}`}>
          {checkbox("overruleFreeze", "Overrule the freeze")}
        </Notice>
      )}
    </>
  );
}

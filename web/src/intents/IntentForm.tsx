import { useState } from "preact/hooks";
import type { FleetNode, IntentOptions, Verb } from "../api/types";
import { ObjectChoice } from "./ObjectChoice";
import { isSync } from "./verbs";

interface IntentFormProps {
  verb: Verb;
  /** It is unset for a selection. */
  app?: FleetNode;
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

export function IntentForm({ verb, app, options, onChange }: IntentFormProps) {
  const checkbox = (name: "prune" | "dryRun" | "hard", label: string) => (
    <label class="check">
      <input
        type="checkbox"
        name={name}
        checked={Boolean(options[name])}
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
      {verb === "sync" && app && (
        <>
          <ObjectChoice app={app} chosen={options.only} onChange={(only) => onChange({ ...options, only })} />
          <RevisionField revision={options.revision ?? ""} onChange={(revision) => onChange({ ...options, revision })} />
        </>
      )}
      {(verb === "rollback" || options.revision) && text("reason", "Reason, shown while the app is pinned")}
      {verb === "refresh" && checkbox("hard", "Render again, even if no source has changed")}
      {verb === "freeze" && (
        <>
          {text("reason", "Reason, shown on every app that waits")}
          <label class="field">
            For how long
            <select
              value={options.minutes ?? 0}
              onChange={(event) => onChange({ ...options, minutes: Number(event.currentTarget.value) })}
            >
              {freezeLengths.map(({ minutes, label }) => (
                <option key={minutes} value={minutes}>
                  {label}
                </option>
              ))}
            </select>
          </label>
        </>
      )}
    </>
  );
}

/** Each revision costs the server a render, so what is typed counts only once the field is left. */
function RevisionField({ revision, onChange }: { revision: string; onChange(revision: string): void }) {
  const [typed, setTyped] = useState(revision);
  const [isOpen, setOpen] = useState(Boolean(revision));
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Sync another revision</summary>
      <label class="field">
        Commit, tag or branch
        <input
          name="revision"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
          onChange={(event) => onChange(event.currentTarget.value)}
        />
      </label>
    </details>
  );
}

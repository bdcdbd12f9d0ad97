import type { Details, FleetNode } from "../api/types";
import { Ago } from "../widgets/Ago";

function describePolicy(policy: Details["policy"]): string {
  if (!policy) {
    return "By hand";
  }
  const extras = [policy.prune && "prunes", policy.selfHeal && "undoes edits"].filter(Boolean);
  return ["Automatic", ...extras].join(", ");
}

export function Facts({ app, details }: { app: FleetNode; details: Details }) {
  const last = details.lastSync;
  return (
    <dl class="facts card">
      <div>
        <dt>Runs</dt>
        <dd>
          {app.running ? <code>{app.running}</code> : "Not deployed yet"}
          {app.partial && ", partly deployed"}
        </dd>
        {app.behind && (
          <dd class="muted">
            <code>{app.behind}</code> is waiting
          </dd>
        )}
        {app.images && <dd class="muted">{app.images}</dd>}
      </div>
      <div>
        <dt>From</dt>
        {details.sources?.map(({ repository, path, revision }) => (
          <dd key={repository + path}>
            {path || "."} at {revision}
            <div class="muted">{repository}</div>
          </dd>
        ))}
      </div>
      <div>
        <dt>To</dt>
        <dd>{[app.cluster, details.namespace].filter(Boolean).join(" / ")}</dd>
        <dd class="muted">Project {app.project}</dd>
      </div>
      <div>
        <dt>Sync</dt>
        <dd>{describePolicy(details.policy)}</dd>
        {last && (
          <dd class="muted">
            {last.dryRun && "Dry run: "}
            {last.phase} <Ago time={last.startedAt} />, by {last.by}
          </dd>
        )}
      </div>
    </dl>
  );
}

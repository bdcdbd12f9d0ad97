import type { Details, FleetNode, LastSync, SyncResult } from "../api/types";
import type { Ask } from "../intents/useIntents";
import { Ago } from "../widgets/Ago";
import { Badge, phaseTones } from "../widgets/Badge";
import { Empty } from "../widgets/Notice";
import { qualifiedName, sentence } from "../words";

export function History({ app, details, ask }: { app: FleetNode; details: Details; ask: Ask }) {
  const { lastSync, history, mayOperate } = details;
  if (!lastSync && !history) {
    return <Empty title="The app has not been synced yet" />;
  }
  const [latest] = history ?? [];
  // After a sync that failed, or was of something else, going back to the latest entry does change the cluster.
  const isLatestDeployed = lastSync?.phase === "Succeeded" && !lastSync.dryRun && lastSync.revision === latest?.revision;
  const deployed = isLatestDeployed ? latest : undefined;
  return (
    <>
      {lastSync && <Operation sync={lastSync} />}
      {history && (
        <>
          <h2>Syncs that succeeded</h2>
          <ul class="card entries">
            {history.map((past) => (
              <li key={past.id} class="line spread">
                <div class="who">
                  <p>
                    <code>{past.revision}</code> {past.subject}
                  </p>
                  <small>
                    {`ID ${past.id} · `}
                    {past.author && `${past.author} · `}synced <Ago time={past.at} /> · {past.by}
                  </small>
                </div>
                {past === deployed && <Badge tone="good">Deployed</Badge>}
                {mayOperate && past !== deployed && (
                  <button
                    type="button"
                    aria-label={`Roll back to ${past.revision}`}
                    onClick={() => ask("rollback", [app], { history: past.id })}
                  >
                    Roll back
                  </button>
                )}
              </li>
            ))}
          </ul>
        </>
      )}
    </>
  );
}

function hasFailed({ status, hookPhase }: SyncResult): boolean {
  return status === "SyncFailed" || hookPhase === "Failed" || hookPhase === "Error";
}

function Operation({ sync }: { sync: LastSync }) {
  const failuresFirst = sync.results?.toSorted((a, b) => Number(hasFailed(b)) - Number(hasFailed(a)));
  return (
    <>
      <h2>The last {sync.dryRun ? "dry run" : "sync"}</h2>
      <ul class="card entries">
        <li>
          <div class="line wraps">
            <Badge tone={phaseTones[sync.phase]}>{sync.phase}</Badge>
            <code>{sync.revision}</code>
            <small>
              started <Ago time={sync.startedAt} /> by {sync.by}
            </small>
          </div>
          <p>{sentence(sync.message)}</p>
        </li>
        {failuresFirst?.map((result) => (
          <li key={`${result.kind} ${qualifiedName(result)} ${result.hookType}`} class="line wraps">
            <ResultBadge result={result} />
            <span>
              {result.kind} <code>{qualifiedName(result)}</code>
            </span>
            <span class="muted">{result.message}</span>
          </li>
        ))}
      </ul>
    </>
  );
}

/** A hook's status says only that it was created. Its phase says how it went. */
function ResultBadge({ result }: { result: SyncResult }) {
  if (result.hookType && result.hookPhase) {
    return (
      <Badge tone={phaseTones[result.hookPhase]}>
        {result.hookType} hook {result.hookPhase.toLowerCase()}
      </Badge>
    );
  }
  if (hasFailed(result)) {
    return <Badge tone="bad">Failed</Badge>;
  }
  return result.status === "PruneSkipped" ? <Badge tone="warn">Not pruned</Badge> : <Badge tone="good">{result.status}</Badge>;
}

import { useState } from "preact/hooks";
import type { ClusterEvent } from "../api/types";
import { useResource } from "../api/useResource";
import { Ago } from "../widgets/Ago";
import { Badge } from "../widgets/Badge";
import { Empty, Loaded } from "../widgets/Notice";

export function Events({ path, version }: { path: string; version?: string }) {
  const [reloads, setReloads] = useState(0);
  const events = useResource<ClusterEvent[]>(path, `${version} ${reloads}`);
  return (
    <>
      <Loaded resource={events}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="There are no Events">Kubernetes keeps them for about an hour.</Empty>
          ) : (
            <ul class="card entries">
              {all.map((event) => (
                <li key={event.at + event.reason + event.message}>
                  <div class="line spread wraps">
                    <Badge tone={event.type === "Warning" ? "warn" : "plain"}>{event.reason}</Badge>
                    <small>
                      {event.count > 1 && `${event.count} times, last `}
                      <Ago time={event.at} />
                    </small>
                  </div>
                  <p>{event.message}</p>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      <div class="buttons">
        <button type="button" onClick={() => setReloads(reloads + 1)}>
          Look for newer Events
        </button>
      </div>
    </>
  );
}

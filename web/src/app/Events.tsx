import type { EventList } from "../api/types";
import { useStream } from "../api/useStream";
import { Ago } from "../widgets/Ago";
import { Badge } from "../widgets/Badge";
import { Empty, Loaded } from "../widgets/Notice";

export function Events({ path }: { path: string }) {
  const list = useStream<EventList>(path);
  return (
    <Loaded resource={list}>
      {({ events }) =>
        events.length === 0 ? (
          <Empty title="There are no Events">Kubernetes keeps them for about an hour.</Empty>
        ) : (
          <ul class="card entries">
            {events.map((event) => (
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
  );
}

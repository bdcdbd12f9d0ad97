import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { setQuery, useQuery } from "../address";
import { appAPI, type Named } from "../api/http";
import type { TreeObject } from "../api/types";
import { Empty, Warnings } from "../widgets/Notice";
import { Scrollable } from "../widgets/Scrollable";
import { count } from "../words";
import { maxLines, useLog } from "./useLog";

const looksBad = /\b(error|fatal|panic|exception)\b/i;

interface LogsProps {
  app: Named;
  /** The ID of the object whose pods these are, unless they are all of the app's. */
  beneath?: string;
  pods: TreeObject[];
  /** Why some pods may be missing. */
  doubts: string[];
}

export function Logs(props: LogsProps) {
  const { beneath, pods, doubts } = props;
  // The lines and the choice of a container outlast their pods.
  const containers = useRef(new Set<string>()).current;
  for (const name of pods.flatMap((pod) => pod.containers ?? [])) {
    containers.add(name);
  }

  let absence = beneath ? "It has no pods" : "The app has no pods";
  if (doubts.length > 0) {
    absence = "No pod could be found";
  }
  return (
    <>
      {!beneath && <Warnings warnings={doubts} />}
      {containers.size === 0 ? <Empty title={absence} /> : <PodLogs {...props} containers={[...containers]} />}
    </>
  );
}

function PodLogs({ app, beneath = "", pods, containers }: LogsProps & { containers: string[] }) {
  const query = useQuery();
  const container = containers.find((name) => name === query.get("container")) ?? "";
  const previous = query.get("previous") ?? "";
  const filter = query.get("filter") ?? "";
  const [attempt, setAttempt] = useState(0);
  const { lines, problems, hasEnded } = useLog(appAPI(app, "/logs", { object: beneath, container, previous }), attempt);
  const currentProblems = problems.filter(({ pod }) => !pod || pods.some(({ name }) => name === pod));
  const hasSeveralSources = pods.length > 1 || lines.some((line) => line.from !== lines[0]?.from);
  const shown = lines.filter((line) => line.text.toLowerCase().includes(filter.toLowerCase()));

  // The view follows new lines, until the person scrolls up to read.
  const box = useRef<HTMLElement>(null);
  const isAtEnd = useRef(true);
  function noteScroll() {
    isAtEnd.current = !box.current || box.current.scrollHeight - box.current.scrollTop - box.current.clientHeight < 30;
  }
  useLayoutEffect(() => {
    if (isAtEnd.current) {
      box.current?.scrollTo(0, box.current.scrollHeight);
    }
  });

  return (
    <>
      <div class="filters">
        <input
          type="search"
          aria-label="Filter the lines"
          placeholder="Filter the lines"
          value={filter}
          onInput={(event) => setQuery({ filter: event.currentTarget.value }, { replace: true })}
        />
        {containers.length > 1 && (
          <select
            aria-label="Container"
            value={container}
            onChange={(event) => setQuery({ container: event.currentTarget.value })}
          >
            <option value="">Default container</option>
            {containers.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <label class="check">
          <input type="checkbox" checked={Boolean(previous)} onChange={() => setQuery({ previous: previous ? "" : "true" })} />
          Before the last restart
        </label>
        {hasEnded && (
          <button type="button" onClick={() => setAttempt(attempt + 1)}>
            Read it again
          </button>
        )}
      </div>
      <Warnings warnings={currentProblems.map(({ text }) => text)} />
      <Scrollable class="code log" label="Log" boxRef={box} onScroll={noteScroll}>
        {shown.map((line) => (
          <div key={line.id} class={looksBad.test(line.text) ? "alarming" : ""}>
            {hasSeveralSources && <span class="key">{line.from} </span>}
            {line.text}
          </div>
        ))}
      </Scrollable>
      <small>
        {hasEnded ? "The log has ended" : `Following ${count(pods.length, "pod")}`} · {lines.length === maxLines && "the last "}
        {count(lines.length, "line")}
      </small>
    </>
  );
}

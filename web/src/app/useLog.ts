import { useEffect, useState } from "preact/hooks";
import { batched } from "../api/batch";
import { openStream } from "../api/stream";
import type { LogMessage } from "../api/types";

export const maxLines = 2000;
const batchTime = 100;
// biome-ignore lint/suspicious/noControlCharactersInRegex: These are a terminal's codes for colours.
const colourCodes = /\x1b\[[0-9;]*m/g;

export interface LogLine {
  id: number;
  from: string;
  text: string;
}

export interface Log {
  lines: LogLine[];
  /** A problem with a pod lasts until that pod writes a line. */
  problems: { pod?: string; text: string }[];
  hasEnded: boolean;
}

/** Follows a log, and keeps its last lines. It starts again when attempt changes. */
export function useLog(path: string, attempt: number): Log {
  const [log, setLog] = useState<Log>({ lines: [], problems: [], hasEnded: false });

  // biome-ignore lint/correctness/useExhaustiveDependencies: A new attempt is the signal to start again.
  useEffect(() => {
    let current: Log = { lines: [], problems: [], hasEnded: false };
    let nextID = 0;
    let isStopped = false;
    const publishSoon = batched(() => {
      current.lines = current.lines.slice(-maxLines);
      if (!isStopped) {
        setLog({ ...current, lines: [...current.lines] });
      }
    }, batchTime);

    publishSoon();
    const stop = openStream<LogMessage>(path, {
      onOpen() {
        current = { lines: [], problems: [], hasEnded: false };
      },
      onMessage({ from = "", text = "", pod, warning }) {
        if (warning) {
          const others = current.problems.filter((known) => !pod || known.pod !== pod);
          current.problems = [...others, { pod, text: warning }];
        } else {
          current.problems = current.problems.filter((known) => !from.startsWith(`${known.pod}/`));
          current.lines.push({ id: nextID++, from, text: text.replace(colourCodes, "") });
        }
        publishSoon();
      },
      onEnd(problem, isFromServer) {
        // The server's last word repeats its warnings.
        if (problem && !current.problems.some((known) => problem.includes(known.text))) {
          current.problems = [...current.problems, { text: problem }];
        }
        current.hasEnded = true;
        publishSoon();
        return Boolean(problem) && !isFromServer;
      },
    });
    return () => {
      stop();
      isStopped = true;
    };
  }, [path, attempt]);

  return log;
}

import { useEffect, useState } from "preact/hooks";
import { openStream } from "./stream";
import type { Resource } from "./useResource";

/** Follows a stream whose every message replaces the last. After an error it has no value, so that nothing old passes for current. */
export function useStream<T>(path: string): Resource<T> {
  const [latest, setLatest] = useState<Resource<T> & { path: string }>();
  useEffect(
    () =>
      openStream<T & { problem?: string }>(path, {
        onMessage: (value) => setLatest(value.problem ? { path, error: value.problem } : { path, value }),
        onEnd(problem) {
          setLatest({ path, error: problem ?? "The server has stopped." });
          return true;
        },
      }),
    [path],
  );
  return latest?.path === path ? latest : {};
}

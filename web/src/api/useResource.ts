import { useEffect, useState } from "preact/hooks";
import { get, messageOf } from "./http";

export interface Resource<T> {
  value?: T;
  error?: string;
  /** The value is from before the last change, and a newer one is on its way. */
  isOutdated?: boolean;
}

interface Answer<T> extends Resource<T> {
  path: string;
  version: string;
}

/**
 * Reads from the API, and again when version changes. A change waits for the request that is under way,
 * so that an app which never rests still shows something, and costs one request at a time.
 */
export function useResource<T>(path: string, version = ""): Resource<T> {
  const [answer, setAnswer] = useState<Answer<T>>();
  const [asked, setAsked] = useState({ path, version });
  const isAnswered = answer?.path === asked.path && answer.version === asked.version;

  useEffect(() => {
    if (asked.path !== path || (isAnswered && asked.version !== version)) {
      setAsked({ path, version });
    }
  }, [path, version, asked, isAnswered]);

  useEffect(() => {
    const request = new AbortController();
    get<T>(asked.path, request.signal).then(
      (value) => setAnswer({ ...asked, value }),
      (error) => request.signal.aborted || setAnswer({ ...asked, error: messageOf(error) }),
    );
    return () => request.abort();
  }, [asked]);

  if (answer?.path !== path) {
    return {};
  }
  return { value: answer.value, error: answer.error, isOutdated: answer.version !== version };
}

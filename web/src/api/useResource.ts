import { useEffect, useState } from "preact/hooks";
import { get, messageOf, TemporaryError } from "./http";

const firstRetry = 500;
const longestRetry = 15_000;

export interface Resource<T> {
  /** Beside an error, it is the last one that could be read. */
  value?: T;
  error?: string;
  /** The value is from before the last change, and a newer one is on its way. */
  isOutdated?: boolean;
  retry?(): void;
}

interface Question {
  path: string;
  version: string;
  /** How many times in a row it has failed for a cause that may pass. */
  failures: number;
}

interface Answer<T> {
  to: Question;
  value?: T;
  error?: string;
}

/**
 * Reads from the API, and again when version changes. A change waits for the request that is under way,
 * so that an app which never rests still shows something, and costs one request at a time.
 */
export function useResource<T>(path: string, version = ""): Resource<T> {
  const [answer, setAnswer] = useState<Answer<T>>();
  const [asked, setAsked] = useState<Question>({ path, version, failures: 0 });
  const isAnswered = answer?.to === asked;

  useEffect(() => {
    if (asked.path !== path || (isAnswered && asked.version !== version)) {
      setAsked({ path, version, failures: 0 });
    }
  }, [path, version, asked, isAnswered]);

  useEffect(() => {
    const request = new AbortController();
    let retryTimer = 0;

    function fail(error: unknown) {
      if (request.signal.aborted) {
        return;
      }
      // A refusal drops the value, since the person may have lost the right to it.
      const isTemporary = error instanceof TemporaryError;
      setAnswer((last) => {
        const value = isTemporary && last?.to.path === asked.path ? last.value : undefined;
        return { to: asked, value, error: messageOf(error) };
      });
      if (isTemporary) {
        const delay = Math.min(firstRetry * 2 ** asked.failures, longestRetry);
        retryTimer = setTimeout(() => setAsked({ ...asked, failures: asked.failures + 1 }), delay);
      }
    }

    get<T>(asked.path, request.signal).then((value) => setAnswer({ to: asked, value }), fail);
    return () => {
      request.abort();
      clearTimeout(retryTimer);
    };
  }, [asked]);

  if (answer?.to.path !== path) {
    return {};
  }
  const retry = () => setAsked({ path, version, failures: 0 });
  return { value: answer.value, error: answer.error, isOutdated: answer.to.version !== version, retry };
}

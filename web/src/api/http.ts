const tokenKey = "flotilla-token";

/** Moves the token of flotilla ui out of the address, to where a new tab finds it too. */
export function keepToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem(tokenKey, token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return token !== null;
}

/** It is null on a shared server, where a cookie says who asks. */
export function token(): string | null {
  return localStorage.getItem(tokenKey);
}

export class NotSignedIn extends Error {
  constructor(
    message: string,
    readonly signInPath: string | null,
  ) {
    super(message);
  }
}

/** The same request may well succeed later. */
export class TemporaryError extends Error {}

async function request<T>(path: string, init: RequestInit): Promise<T> {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token()) {
    headers.set("Authorization", `Bearer ${token()}`);
  }
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw new TemporaryError("The server does not answer.");
  });
  if (response.status === 401) {
    throw new NotSignedIn(await response.text(), response.headers.get("Flotilla-Sign-In"));
  }
  if (!response.ok) {
    const message = (await response.text()).trim() || response.statusText;
    const isTemporary = response.status === 429 || response.status >= 500;
    throw isTemporary ? new TemporaryError(message) : new Error(message);
  }
  return response.json();
}

export function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  return request(path, { signal });
}

export function post<T>(path: string, body: object, signal?: AbortSignal): Promise<T> {
  return request(path, { method: "POST", body: JSON.stringify(body), signal });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export interface Named {
  namespace: string;
  name: string;
}

/** The address of a part of an app's API, such as "/diff". */
export function appAPI(app: Named, part = "", query?: Record<string, string> | string[][]): string {
  const path = `/api/apps/${encodeURIComponent(app.namespace)}/${encodeURIComponent(app.name)}${part}`;
  return query ? `${path}?${new URLSearchParams(query)}` : path;
}

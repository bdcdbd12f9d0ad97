// All that a person has chosen to look at is in the address, so that Back works and a link shows the same.

import { useEffect } from "preact/hooks";
import { useSearch } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import type { Named } from "./api/http";
import type { FleetNode } from "./api/types";

/** An empty value removes its parameter. */
export type Changes = Record<string, string>;

export function useQuery(): URLSearchParams {
  // The router's own text has been decoded once already.
  useSearch();
  return new URLSearchParams(location.search);
}

/** The present address, with some parameters changed. */
export function withQuery(changes: Changes): string {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) {
      query.set(name, value);
    } else {
      query.delete(name);
    }
  }
  return query.size > 0 ? `${location.pathname}?${query}` : location.pathname;
}

/** Typing replaces the entry in the history, so that Back does not go letter by letter. */
export function setQuery(changes: Changes, { replace = false } = {}) {
  navigate(withQuery(changes), { replace });
}

let lastList = "/";

export function rememberList() {
  lastList = location.pathname + location.search;
}

export function returnToList() {
  navigate(lastList);
}

export function appPage(app: Named): string {
  return `/apps/${encodeURIComponent(app.namespace)}/${encodeURIComponent(app.name)}`;
}

export function pageOf(node: FleetNode): string {
  return node.kind === "Application" ? appPage(node) : `/?${new URLSearchParams({ parent: node.id })}`;
}

export function signInPage(path: string): string {
  return `${path}?${new URLSearchParams({ next: location.pathname + location.search })}`;
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Flotilla`;
  }, [title]);
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** Kubernetes and Flotilla start their messages in lower case. */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function qualifiedName(object: { namespace?: string; name: string }): string {
  return object.namespace ? `${object.namespace}/${object.name}` : object.name;
}

export function shortRevisions(revisions: string[] | null): string {
  return (revisions ?? []).map((revision) => (revision.length === 40 ? revision.slice(0, 7) : revision)).join(", ");
}

import type { FleetNode } from "../api/types";
import { attentions } from "../widgets/Badge";

/** Each is a parameter of the address, and a field of a node. */
export const facets = ["team", "project", "cluster", "environment"] as const;

const isApp = (node: FleetNode) => node.kind === "Application";

/** A set or a source is among the apps only while something is wrong with it. */
export const states = [
  { id: "", label: "All", tone: "plain", matches: (node: FleetNode) => isApp(node) || Boolean(node.attention) },
  { id: "attention", label: "Needs attention", tone: "bad", matches: (node: FleetNode) => Boolean(node.attention) },
  {
    id: "progressing",
    label: "Progressing",
    tone: "busy",
    matches: (node: FleetNode) => isApp(node) && !node.attention && Boolean(node.syncing || node.health === "Progressing"),
  },
  {
    id: "healthy",
    label: "Healthy",
    tone: "good",
    matches: (node: FleetNode) =>
      isApp(node) && !node.attention && !node.syncing && !node.awaitsDeletion && node.health === "Healthy",
  },
  { id: "paused", label: "Paused or pinned", tone: "plain", matches: (node: FleetNode) => Boolean(node.paused || node.pinned) },
] as const;

const searchTexts = new WeakMap<FleetNode, string>();

function searchText(node: FleetNode): string {
  let text = searchTexts.get(node);
  if (text === undefined) {
    const fields = [node.name, node.namespace, node.reason, node.images, node.running, ...facets.map((facet) => node[facet])];
    text = fields.join("\n").toLowerCase();
    searchTexts.set(node, text);
  }
  return text;
}

/** Applies the search and the facets of an address's query. */
export function filterNodes(nodes: FleetNode[], search: string): FleetNode[] {
  const query = new URLSearchParams(search);
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = [...facets, "parent" as const].flatMap((field) =>
    query.get(field) ? [{ field, value: query.get(field) }] : [],
  );
  return nodes.filter(
    (node) => wanted.every(({ field, value }) => node[field] === value) && words.every((word) => searchText(node).includes(word)),
  );
}

const ranks = new Map(Object.keys(attentions).map((attention, rank) => [attention, rank]));

/** A held deletion comes first, since only a person can end it. The sort is stable, so equals stay in the order of their names. */
export function worstFirst(nodes: FleetNode[]): FleetNode[] {
  const rank = (node: FleetNode) => (node.digest ? -1 : (ranks.get(node.attention ?? "") ?? ranks.size));
  return nodes.toSorted((a, b) => rank(a) - rank(b));
}

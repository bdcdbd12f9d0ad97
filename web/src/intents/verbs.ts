import type { FleetNode, Verb } from "../api/types";

interface VerbInfo {
  label: string;
  /** The server has the last word. This only keeps needless buttons away. */
  suits(app: FleetNode): boolean;
}

export const verbs: Record<Verb, VerbInfo> = {
  sync: { label: "Sync", suits: (app) => !app.proposed && !app.paused },
  accept: { label: "Accept", suits: (app) => Boolean(app.proposed) },
  rollback: { label: "Roll back", suits: (app) => !app.paused },
  confirm: { label: "Confirm pruning", suits: (app) => app.attention === "NeedsApproval" && !app.digest },
  approve: { label: "Approve", suits: (node) => Boolean(node.digest) },
  refresh: { label: "Refresh", suits: () => true },
  pause: { label: "Pause", suits: (app) => !app.paused },
  resume: { label: "Resume", suits: (app) => Boolean(app.paused) },
  unpin: { label: "Unpin", suits: (app) => Boolean(app.pinned) },
  promote: { label: "Promote", suits: (app) => Boolean(app.promotable) },
  freeze: { label: "Freeze", suits: () => true },
  thaw: { label: "Thaw", suits: () => true },
};

export function appliesTo(verb: Verb, node: FleetNode): boolean {
  return (node.kind === "Application" || verb === "approve") && verbs[verb].suits(node);
}

export function isAboutProjects(verb: Verb): boolean {
  return verb === "freeze" || verb === "thaw";
}

export function isSync(verb: Verb): boolean {
  return verb === "sync" || verb === "accept" || verb === "rollback";
}

import type { ComponentChildren } from "preact";
import type { Attention, FleetNode, Health, Phase, SyncStatus } from "../api/types";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

/** Each tone has a shape too, for those who cannot tell the colours apart. */
const shapes: Record<Tone, string> = {
  good: "M3 8.5l3.2 3.2L13 4.8",
  bad: "M4 4l8 8M12 4l-8 8",
  warn: "M8 2.8v6.4M8 12.8v.1",
  busy: "M13.2 8A5.2 5.2 0 1 1 8 2.8",
  plain: "M8 6.8a1.2 1.2 0 1 0 0 2.4a1.2 1.2 0 1 0 0-2.4",
};

export function ToneIcon({ tone }: { tone: Tone }) {
  return (
    <svg viewBox="0 0 16 16" class={`icon ${tone}`} aria-hidden="true">
      <path d={shapes[tone]} />
    </svg>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone}`}>
      <ToneIcon tone={tone} />
      {children}
    </span>
  );
}

export const healthTones: Record<Health, Tone> = {
  Healthy: "good",
  Progressing: "busy",
  Suspended: "plain",
  Missing: "warn",
  Degraded: "bad",
  Unknown: "warn",
};

export const phaseTones: Record<Phase, Tone> = {
  Running: "busy",
  Terminating: "warn",
  Succeeded: "good",
  Failed: "bad",
  Error: "bad",
};

/** Worst first. */
export const attentions: Record<Attention, { label: string; tone: Tone }> = {
  Error: { label: "Error", tone: "bad" },
  SyncFailed: { label: "Sync failed", tone: "bad" },
  Degraded: { label: "Degraded", tone: "bad" },
  NotRecovered: { label: "Not recovered", tone: "warn" },
  NeedsApproval: { label: "Needs approval", tone: "warn" },
  DeletionHeld: { label: "Deletion held", tone: "warn" },
  Proposed: { label: "Proposed", tone: "warn" },
  Unknown: { label: "Unknown", tone: "warn" },
  OutOfSync: { label: "Out of sync", tone: "warn" },
};

export function HealthBadge({ health }: { health?: Health }) {
  return health ? <Badge tone={healthTones[health] ?? "warn"}>{health}</Badge> : null;
}

export function SyncBadge({ sync }: { sync?: SyncStatus }) {
  if (!sync) {
    return null;
  }
  const labels = { Synced: "Synced", OutOfSync: "Out of sync", Unknown: "Not compared" };
  return <Badge tone={sync === "Synced" ? "good" : "warn"}>{labels[sync] ?? sync}</Badge>;
}

/** The one thing to know about a node. It is green only if nothing at all is wrong. */
export function StatusBadge({ node }: { node: FleetNode }) {
  if (node.attention) {
    const { label, tone } = attentions[node.attention];
    return <Badge tone={tone}>{label}</Badge>;
  }
  if (node.awaitsDeletion) {
    return <Badge tone="plain">To be deleted</Badge>;
  }
  return node.syncing ? <Badge tone="busy">Syncing</Badge> : <HealthBadge health={node.health} />;
}

export function Tags({ node }: { node: FleetNode }) {
  return (
    <>
      {node.kind !== "Application" && <span class="tag">{node.kind}</span>}
      {node.paused && <span class="tag">Paused</span>}
      {node.partial && <span class="tag">Partly deployed</span>}
      {node.pinned && <span class="tag">Pinned</span>}
    </>
  );
}

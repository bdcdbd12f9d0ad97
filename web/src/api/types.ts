// What the server sends and takes. Each type names its twin in Go, which says more about the fields.
// Go sends null for an empty list.

export type Kind = "Application" | "ApplicationSet" | "AppsSource";
export type SyncStatus = "Synced" | "OutOfSync" | "Unknown";
export type Health = "Healthy" | "Suspended" | "Progressing" | "Missing" | "Degraded" | "Unknown";
export type Phase = "Running" | "Terminating" | "Succeeded" | "Failed" | "Error";

/** operate.Attention */
export type Attention =
  "Error" | "SyncFailed" | "Degraded" | "NotRecovered" | "NeedsApproval" | "DeletionHeld" | "Proposed" | "Unknown" | "OutOfSync";

/** operate.Node: an Application, a set or a source. */
export interface FleetNode {
  id: string;
  kind: Kind;
  namespace: string;
  name: string;
  version: string;
  parent?: string;
  team: string;
  project?: string;
  cluster?: string;
  environment?: string;
  stem?: string;
  family?: string;
  running?: string;
  partial?: boolean;
  images?: string;
  behind?: string;
  follows?: string;
  promotable?: boolean;
  sync?: SyncStatus;
  health?: Health;
  attention?: Attention;
  reason?: string;
  paused?: boolean;
  pinned?: boolean;
  syncing?: boolean;
  proposed?: string;
  digest?: string;
  heldNames?: string;
  awaitsDeletion?: boolean;
}

/** ui.fleetUpdate */
export interface FleetMessage {
  put?: FleetNode[];
  gone?: string[];
  complete?: boolean;
  outage?: string;
  outageSince?: string;
}

/** ui.sessionInfo */
export interface Session {
  user?: string;
  groups?: string[];
}

/** ui.details */
export interface Details {
  sources: { repository: string; path: string; revision: string }[] | null;
  namespace: string;
  policy: { prune?: boolean; selfHeal?: boolean } | null;
  compared: string[] | null;
  spec: string;
  conditions: { type: string; message: string }[] | null;
  lastSync: LastSync | null;
  history: PastSync[] | null;
  awaitsConfirmation: boolean;
  mayOperate: boolean;
  mayFreeze: boolean;
}

/** ui.lastSync */
export interface LastSync {
  phase: Phase;
  message: string;
  startedAt: string;
  by: string;
  dryRun: boolean;
  revision: string;
  results: SyncResult[] | null;
}

/** v1alpha1.ResourceResult */
export interface SyncResult {
  kind: string;
  namespace: string;
  name: string;
  status?: "Synced" | "SyncFailed" | "Pruned" | "PruneSkipped";
  message?: string;
  hookType?: string;
  hookPhase?: Phase;
}

/** ui.pastSync */
export interface PastSync {
  id: number;
  at: string;
  revision: string;
  by: string;
  author?: string;
  subject?: string;
}

/** ui.freezeInfo */
export interface Freeze {
  message: string;
}

/** ui.eventList */
export interface EventList {
  events: ClusterEvent[];
}

/** ui.event */
export interface ClusterEvent {
  at: string;
  type: string;
  reason: string;
  message: string;
  count: number;
}

/** inspect.Tree */
export interface Tree {
  objects: TreeObject[] | null;
  warnings: string[] | null;
}

/** inspect.Object */
export interface TreeObject {
  id: string;
  group: string;
  kind: string;
  namespace: string;
  name: string;
  owner?: string;
  sync?: SyncStatus;
  health?: Health;
  message?: string;
  summary?: string;
  hook?: boolean;
  extra?: boolean;
  unreadable?: string;
  created?: string;
  containers?: string[];
  failing?: string;
  actions?: Action[];
  version?: string;
  content?: string;
}

/** actions.Action */
export interface Action {
  name: string;
  description: string;
  parameter?: string;
  disabled?: boolean;
}

/** inspect.Preview */
export interface Preview {
  revisions: string[] | null;
  objects: Change[] | null;
  warnings: string[] | null;
  approximate: boolean;
}

/** change.Item */
export interface Change {
  group?: string;
  kind: string;
  namespace?: string;
  name: string;
  action: "added" | "changed" | "moved" | "deleted" | "held" | "kept";
  note?: string;
  diff?: string;
}

/** ui.logLine, or ui.logWarning */
export interface LogMessage {
  from?: string;
  text?: string;
  pod?: string;
  warning?: string;
}

export type Verb =
  | "sync"
  | "accept"
  | "rollback"
  | "confirm"
  | "approve"
  | "refresh"
  | "pause"
  | "resume"
  | "unpin"
  | "promote"
  | "freeze"
  | "thaw";

/** The options of a ui.intent. */
export interface IntentOptions {
  prune?: boolean;
  dryRun?: boolean;
  overruleFreeze?: boolean;
  revision?: string;
  only?: string[];
  history?: number;
  hard?: boolean;
  reason?: string;
  minutes?: number;
}

/** ui.plan */
export interface Plan {
  summary: string;
  revisions: string[] | null;
  deletes: { kind: string; namespace: string; name: string; note?: string }[] | null;
  unlisted: number;
  warnings: string[] | null;
  /** What has left git is deleted, by this sync or by the app's automation. */
  prunes?: boolean;
  freeze?: string;
  history?: number;
  digest: string;
}

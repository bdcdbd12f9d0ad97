import { useEffect, useState } from "preact/hooks";
import { batched } from "./batch";
import { get, NotSignedIn } from "./http";
import { openStream } from "./stream";
import type { FleetMessage, FleetNode } from "./types";

/** How long messages may gather before the page is drawn again. */
const batchTime = 60;
const outageKey = "flotilla-outage-start";

export interface Fleet {
  /** In the order of their names. */
  nodes: FleetNode[];
  byID: ReadonlyMap<string, FleetNode>;
  isComplete: boolean;
  /** Why the nodes may be out of date, and since when. */
  outage?: { cause: string; since: Date; signInPath?: string | null };
}

/** Follows all that the person may see. */
export function useFleet(): Fleet {
  const [fleet, setFleet] = useState<Fleet>({ nodes: [], byID: new Map(), isComplete: false });
  useEffect(() => followFleet(setFleet), []);
  return fleet;
}

function followFleet(onChange: (fleet: Fleet) => void): () => void {
  forgetOutageUnlessReloaded();
  let shown = new Map<string, FleetNode>();
  // After a lost connection the old rows stay, marked as old, until the new ones are all here.
  let arriving = shown;
  let isComplete = false;
  let outage: Fleet["outage"];
  const publishSoon = batched(
    () => onChange({ nodes: [...shown.values()].sort(byName), byID: new Map(shown), isComplete, outage }),
    batchTime,
  );

  function noteOutage(cause: string | undefined, signInPath?: string | null, reportedStart?: string) {
    if (cause) {
      outage = { cause, since: rememberStart(reportedStart), signInPath };
    } else {
      outage = undefined;
      sessionStorage.removeItem(outageKey);
    }
    publishSoon();
  }

  return openStream<FleetMessage>("/api/fleet", {
    onOpen() {
      arriving = new Map();
      shown = isComplete ? shown : arriving;
    },
    onMessage(message) {
      for (const node of message.put ?? []) {
        arriving.set(node.id, node);
      }
      for (const id of message.gone ?? []) {
        arriving.delete(id);
      }
      if (message.complete) {
        shown = arriving;
        isComplete = true;
        noteOutage(message.outage, null, message.outageSince);
      }
      publishSoon();
    },
    onEnd(problem) {
      if (!outage?.signInPath) {
        noteOutage(problem ?? "The server has stopped.");
      }
      // A WebSocket does not say why it was refused.
      get("/api/session").catch((error) => error instanceof NotSignedIn && noteOutage(error.message, error.signInPath));
      return true;
    },
  });
}

/** Gives the earliest known start of the outage. The tab keeps it through a reload, since a server that is cut off may not say. */
function rememberStart(reported?: string): Date {
  const starts = [sessionStorage.getItem(outageKey), reported].flatMap((start) => (start ? Date.parse(start) : []));
  const earliest = new Date(Math.min(Date.now(), ...starts));
  sessionStorage.setItem(outageKey, earliest.toISOString());
  return earliest;
}

/** A tab that comes back from elsewhere cannot know that an outage is still the same one. */
function forgetOutageUnlessReloaded() {
  const [load] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  if (load?.type !== "reload") {
    sessionStorage.removeItem(outageKey);
  }
}

function byName(a: FleetNode, b: FleetNode): number {
  if (a.name !== b.name) {
    return a.name < b.name ? -1 : 1;
  }
  return a.id < b.id ? -1 : 1;
}

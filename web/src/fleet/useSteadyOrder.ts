import { useMemo, useRef, useState } from "preact/hooks";
import type { Fleet } from "../api/fleet";
import type { FleetNode } from "../api/types";

/**
 * Keeps rows in their places while the pointer is over them, so that a click lands on the row that it was aimed at.
 * Their content still changes. A new search puts them in order again.
 */
export function useSteadyOrder(rows: FleetNode[], fleet: Fleet, search: string) {
  const [isPointedAt, setPointedAt] = useState(false);
  const last = useRef({ rows, search, isComplete: false });

  const steady = useMemo(() => {
    let shown = rows;
    if (isPointedAt && last.current.search === search && last.current.isComplete) {
      const kept = last.current.rows.flatMap((row) => fleet.byID.get(row.id) ?? []);
      const isKept = new Set(kept);
      shown = kept.concat(rows.filter((row) => !isKept.has(row)));
    }
    last.current = { rows: shown, search, isComplete: fleet.isComplete };
    return shown;
  }, [rows, fleet, search, isPointedAt]);

  return { rows: steady, pointer: { onPointerMove: () => setPointedAt(true), onPointerLeave: () => setPointedAt(false) } };
}

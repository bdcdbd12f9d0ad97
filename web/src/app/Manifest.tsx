import { useResource } from "../api/useResource";
import { Loaded } from "../widgets/Notice";
import { Scrollable } from "../widgets/Scrollable";

/** Splits YAML so that every second part is a key. */
const keys = /(?<=^[ -]*)([\w./-]+:)(?= |$)/m;
/** A larger manifest is left plain, which the browser draws much faster. */
const maxColouredLength = 100_000;

export function Manifest({ path, version }: { path: string; version?: string }) {
  const manifest = useResource<{ yaml: string }>(path, version);
  return (
    <Loaded resource={manifest}>
      {({ yaml }) => (
        <Scrollable class="code" label="YAML">
          <pre>{yaml.length > maxColouredLength ? yaml : yaml.split(keys).map(colour)}</pre>
        </Scrollable>
      )}
    </Loaded>
  );
}

function colour(part: string, position: number) {
  return position % 2 === 1 ? <span class="key">{part}</span> : part;
}

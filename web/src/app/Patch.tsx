import { diffWordsWithSpace, parsePatch } from "diff";
import { useMemo, useState } from "preact/hooks";

const linesAtFirst = 400;
const maxComparedLength = 500;
const classes: Record<string, string> = { "+": "added", "-": "removed", "@": "gap" };

interface Line {
  position: number;
  text: string;
  /** The line that takes its place, or whose place it takes. */
  counterpart?: string;
}

function linesOf(patch: string): Line[] {
  let texts: string[];
  try {
    texts = parsePatch(patch).flatMap(({ hunks }) => hunks.flatMap((hunk, i) => (i > 0 ? ["@⋯", ...hunk.lines] : hunk.lines)));
  } catch {
    // A masked value may have spanned lines, and a hunk's count is then off.
    texts = patch.trimEnd().split("\n");
  }
  const signAt = (position: number) => texts[position]?.[0];
  const isSwap = (position: number) =>
    signAt(position) === "-" && signAt(position + 1) === "+" && signAt(position - 1) !== "-" && signAt(position + 2) !== "+";

  return texts.map((text, position) => {
    if (isSwap(position)) {
      return { position, text, counterpart: texts[position + 1] };
    }
    return { position, text, counterpart: isSwap(position - 1) ? texts[position - 1] : undefined };
  });
}

/** Marks the words that the line's counterpart lacks. */
function words({ text, counterpart }: Line) {
  if (counterpart === undefined || text.length + counterpart.length > maxComparedLength) {
    return text.slice(1);
  }
  return diffWordsWithSpace(counterpart.slice(1), text.slice(1))
    .filter((part) => !part.removed)
    .map(markIfAdded);
}

function markIfAdded(part: { added: boolean; value: string }) {
  return part.added ? <mark>{part.value}</mark> : part.value;
}

/** Shows a unified diff. */
export function Patch({ text }: { text: string }) {
  const lines = useMemo(() => linesOf(text), [text]);
  const [limit, setLimit] = useState(linesAtFirst);
  return (
    <div class="patch">
      {lines.slice(0, limit).map((line) => (
        <div key={line.position} class={classes[line.text.charAt(0)]}>
          <span class="sign">{line.text.charAt(0).replace("@", " ")}</span>
          <span>{words(line)}</span>
        </div>
      ))}
      {lines.length > limit && (
        <button type="button" onClick={() => setLimit(Infinity)}>
          Show all {lines.length} lines
        </button>
      )}
    </div>
  );
}

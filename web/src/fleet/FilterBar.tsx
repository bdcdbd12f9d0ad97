import { useEffect, useMemo, useRef } from "preact/hooks";
import { rememberList, setQuery, useQuery } from "../address";
import type { FleetNode } from "../api/types";
import { useKey } from "../widgets/useKey";
import { sentence } from "../words";
import { facets } from "./filters";

export function FilterBar({ nodes }: { nodes: FleetNode[] }) {
  const query = useQuery();
  useEffect(rememberList);
  const input = useRef<HTMLInputElement>(null);
  useKey("/", () => input.current?.select());
  const choices = useMemo(
    () => facets.map((facet) => ({ facet, values: [...new Set(nodes.map((node) => node[facet] ?? ""))].filter(Boolean).sort() })),
    [nodes],
  );

  function enterList(event: KeyboardEvent) {
    if (event.key === "ArrowDown") {
      event.preventDefault();
      document.querySelector<HTMLElement>(".virtual a")?.focus();
    }
  }

  return (
    <search class="filters">
      <input
        ref={input}
        type="search"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Search names, images, messages"
        value={query.get("q") ?? ""}
        onInput={(event) => setQuery({ q: event.currentTarget.value }, { replace: true })}
        onKeyDown={enterList}
      />
      {choices.map(({ facet, values }) => (
        <Facet key={facet} facet={facet} values={values} chosen={query.get(facet) ?? ""} />
      ))}
    </search>
  );
}

function Facet({ facet, values, chosen }: { facet: string; values: string[]; chosen: string }) {
  if (values.length < 2 && !chosen) {
    return null;
  }
  // A link may name a value that nothing has any more.
  const offered = chosen && !values.includes(chosen) ? [chosen, ...values] : values;
  return (
    <select aria-label={sentence(facet)} value={chosen} onChange={(event) => setQuery({ [facet]: event.currentTarget.value })}>
      <option value="">Any {facet}</option>
      {offered.map((value) => (
        <option key={value} value={value}>
          {value}
        </option>
      ))}
    </select>
  );
}

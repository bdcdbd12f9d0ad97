import { Link } from "wouter-preact";
import { withQuery } from "../address";

interface TabsProps {
  label: string;
  /** The parameter of the address that holds the choice. */
  parameter: string;
  tabs: { id: string; label: string }[];
  current: string;
}

export function Tabs({ label, parameter, tabs, current }: TabsProps) {
  return (
    <nav aria-label={label} class="tabs">
      {tabs.map((tab) => (
        <Link key={tab.id} href={withQuery({ [parameter]: tab.id })} aria-current={tab.id === current ? "page" : undefined}>
          {tab.label}
        </Link>
      ))}
    </nav>
  );
}

import { useEffect } from "preact/hooks";
import { Link, Route, Switch, useLocation } from "wouter-preact";
import { Account } from "./Account";
import { signInPage } from "./address";
import { type Fleet, useFleet } from "./api/fleet";
import type { Session } from "./api/types";
import { AppPage } from "./app/AppPage";
import { AppsPage } from "./fleet/AppsPage";
import { EnvironmentsPage } from "./fleet/EnvironmentsPage";
import { HierarchyPage } from "./fleet/HierarchyPage";
import { ThemeButton } from "./ThemeButton";
import { Badge } from "./widgets/Badge";
import { Empty, Notice } from "./widgets/Notice";
import { sentence } from "./words";

const views = [
  { path: "/", label: "Applications" },
  { path: "/hierarchy", label: "Hierarchy" },
  { path: "/environments", label: "Environments" },
];

export function Shell({ session }: { session: Session }) {
  const fleet = useFleet();
  const [path] = useLocation();
  useEffect(startLinksAtTheTop, []);

  return (
    <>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <header class="top">
        <Link href="/" class="brand">
          <img src="/assets/icon.svg" alt="" width="26" height="26" />
          Flotilla
        </Link>
        <nav aria-label="Views" class="tabs">
          {views.map((view) => (
            <Link key={view.path} href={view.path} aria-current={view.path === path ? "page" : undefined}>
              {view.label}
            </Link>
          ))}
        </nav>
        <div class="tools">
          <Connection fleet={fleet} />
          <ThemeButton />
          {session.user && <Account session={session} />}
        </div>
      </header>
      <main id="main" tabIndex={-1} class={fleet.outage ? "stale" : ""}>
        {fleet.outage && <Outage {...fleet.outage} />}
        <Switch>
          <Route path="/">
            <AppsPage fleet={fleet} session={session} />
          </Route>
          <Route path="/hierarchy">
            <HierarchyPage fleet={fleet} />
          </Route>
          <Route path="/environments">
            <EnvironmentsPage fleet={fleet} />
          </Route>
          <Route path="/apps/:namespace/:name">
            {({ namespace, name }) => <AppPage key={`${namespace}/${name}`} fleet={fleet} namespace={namespace} name={name} />}
          </Route>
          <Route>
            <Empty title="There is no such page" isPage />
          </Route>
        </Switch>
      </main>
    </>
  );
}

/** A link to another page starts at its top, as it would if the browser loaded it. Back is left to the browser. */
function startLinksAtTheTop() {
  let path = location.pathname;
  const notePath = () => {
    path = location.pathname;
  };
  // The router sends this event.
  addEventListener("pushState", () => {
    if (location.pathname !== path) {
      scrollTo(0, 0);
      document.getElementById("main")?.focus({ preventScroll: true });
    }
    notePath();
  });
  addEventListener("popstate", notePath);
}

function Connection({ fleet }: { fleet: Fleet }) {
  let badge = <Badge tone="good">Live</Badge>;
  if (fleet.outage) {
    badge = <Badge tone="bad">Not live</Badge>;
  } else if (!fleet.isComplete) {
    badge = <Badge tone="busy">Loading</Badge>;
  }
  return <output id="connection">{badge}</output>;
}

function Outage({ cause, since, signInPath }: NonNullable<Fleet["outage"]>) {
  const isToday = since.toDateString() === new Date().toDateString();
  const start = isToday ? since.toLocaleTimeString() : since.toLocaleString();
  const signIn = signInPath && (
    <a class="button" href={signInPage(signInPath)}>
      Sign in
    </a>
  );
  return (
    <Notice tone="bad" title={`This page has not been current since ${start}`} actions={signIn} isAlert>
      {sentence(cause)}
    </Notice>
  );
}

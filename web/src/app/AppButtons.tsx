import { useState } from "preact/hooks";
import type { Details, FleetNode, Verb } from "../api/types";
import { carryOut, makePlans } from "../intents/requests";
import type { Ask } from "../intents/useIntents";
import { appliesTo, verbs } from "../intents/verbs";
import { Menu } from "../widgets/Menu";

const prominent: Verb[] = ["accept", "promote", "sync", "resume", "unpin", "pause"];

interface AppButtonsProps {
  app: FleetNode;
  details: Details;
  freeze?: string;
  ask: Ask;
}

export function AppButtons({ app, details, freeze, ask }: AppButtonsProps) {
  const [refresh, setRefresh] = useState("");
  const freezeButton = details.mayFreeze && (
    <button type="button" onClick={() => ask(freeze ? "thaw" : "freeze", [app])}>
      {freeze ? "Thaw" : "Freeze"} the project…
    </button>
  );
  if (!details.mayOperate) {
    return (
      <div class="buttons">
        <small>You may look at this app, and not change it.</small>
        {freezeButton}
      </div>
    );
  }

  // A refresh only looks, so it asks no question.
  async function refreshNow() {
    setRefresh("Asking…");
    const [step] = await carryOut("refresh", await makePlans("refresh", [app], {}), {});
    setRefresh(step?.error ?? `Refresh requested at ${new Date().toLocaleTimeString()}`);
  }

  return (
    <div class="buttons">
      <output class="muted">{refresh}</output>
      {app.paused && <small>Resume it to sync or roll back.</small>}
      {prominent
        .filter((verb) => appliesTo(verb, app))
        .map((verb, i) => (
          <button key={verb} type="button" class={i === 0 ? "primary" : ""} onClick={() => ask(verb, [app])}>
            {verbs[verb].label}
          </button>
        ))}
      <button type="button" onClick={refreshNow}>
        Refresh
      </button>
      <Menu label="More">
        <button type="button" onClick={() => ask("refresh", [app], { hard: true })}>
          Hard refresh…
        </button>
        {freezeButton}
      </Menu>
    </div>
  );
}

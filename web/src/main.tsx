import { render } from "preact";
import { signInPage } from "./address";
import { get, keepToken, messageOf, NotSignedIn } from "./api/http";
import type { Session } from "./api/types";
import { Shell } from "./Shell";
import { applyTheme } from "./ThemeButton";
import "./styles/index.css";

function Doorstep({ title, text, canSignIn }: { title: string; text: string; canSignIn?: boolean }) {
  return (
    <main class="doorstep">
      <img src="/assets/icon.svg" alt="" width="48" height="48" />
      <h1>{title}</h1>
      <p>{text}</p>
      {canSignIn && (
        <a class="button primary" href="/auth/login">
          Sign in
        </a>
      )}
    </main>
  );
}

async function start() {
  applyTheme();
  keepToken();
  // A new token in the address of an open tab loads no page by itself.
  addEventListener("hashchange", () => keepToken() && location.reload());
  if (location.pathname === "/signed-out") {
    render(<Doorstep title="You are signed out" text="Your session with Flotilla has ended." canSignIn />, document.body);
    return;
  }
  try {
    render(<Shell session={await get<Session>("/api/session")} />, document.body);
  } catch (error) {
    if (error instanceof NotSignedIn && error.signInPath) {
      location.replace(signInPage(error.signInPath));
    } else {
      render(<Doorstep title="Flotilla" text={messageOf(error)} />, document.body);
    }
  }
}

start();

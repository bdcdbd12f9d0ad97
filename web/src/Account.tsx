import { useState } from "preact/hooks";
import { messageOf, post } from "./api/http";
import type { Session } from "./api/types";
import { Menu } from "./widgets/Menu";
import { Notice } from "./widgets/Notice";

/** Shows the names that a RoleBinding must have, since that is what an admin will ask for. */
export function Account({ session }: { session: Session }) {
  const [error, setError] = useState("");

  async function signOut() {
    try {
      const { next } = await post<{ next?: string }>("/auth/logout", {});
      location.assign(next ?? "/signed-out");
    } catch (failure) {
      setError(messageOf(failure));
    }
  }

  return (
    <Menu label="Account">
      <dl class="account">
        <dt>Kubernetes knows you as</dt>
        <dd>{session.user}</dd>
        <dt>In the groups</dt>
        {session.groups?.map((group) => (
          <dd key={group}>{group}</dd>
        ))}
      </dl>
      {error && <Notice tone="bad">{error}</Notice>}
      <button type="button" onClick={signOut}>
        Sign out
      </button>
    </Menu>
  );
}

import { useState } from "preact/hooks";
import { appAPI, messageOf, type Named, post } from "../api/http";
import type { Action, TreeObject } from "../api/types";
import { Dialog } from "../widgets/Dialog";
import { Notice, Waiting } from "../widgets/Notice";
import { qualifiedName, sentence } from "../words";

interface ActionDialogProps {
  app: Named;
  object: TreeObject;
  action: Action;
  onClose(): void;
}

export function ActionDialog({ app, object, action, onClose }: ActionDialogProps) {
  const [value, setValue] = useState("");
  const [isRunning, setRunning] = useState(false);
  const [error, setError] = useState("");
  const label = sentence(action.name.replaceAll("-", " "));

  async function run() {
    setRunning(true);
    try {
      const parameters = action.parameter ? { [action.parameter]: value } : {};
      await post(appAPI(app, "/action", { object: object.id }), { action: action.name, parameters });
      onClose();
    } catch (failure) {
      setError(messageOf(failure));
      setRunning(false);
    }
  }

  return (
    <Dialog
      title={`${label}: ${object.kind} ${qualifiedName(object)}`}
      confirm={label}
      isReady={!isRunning}
      isBusy={isRunning}
      onConfirm={run}
      onClose={() => isRunning || onClose()}
    >
      <p>{action.description}.</p>
      {action.parameter && (
        <label class="field">
          {sentence(action.parameter)} {object.summary && `(now ${object.summary})`}
          <input
            name="parameter"
            type="number"
            min="0"
            required
            value={value}
            onInput={(event) => setValue(event.currentTarget.value)}
          />
        </label>
      )}
      {isRunning && <Waiting>The request is sent, and cannot be taken back…</Waiting>}
      {error && (
        <Notice tone="bad" isAlert>
          {sentence(error)}
        </Notice>
      )}
    </Dialog>
  );
}

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Scrollable } from "./Scrollable";

interface DialogProps {
  title: string;
  /** The label of the button that goes ahead. Without one, the dialog can only be closed. */
  confirm?: string;
  isReady: boolean;
  isDangerous?: boolean;
  /** Requests are under way, so the dialog stays open until its owner has shown how they ended. */
  isBusy?: boolean;
  onConfirm(): void;
  onClose(): void;
  children: ComponentChildren;
}

/** The browser's own modal dialog, which keeps the focus inside and closes on Escape. */
export function Dialog({ title, confirm, isReady, isDangerous, isBusy, onConfirm, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);

  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => {
      setTimeout(() => opener instanceof HTMLElement && opener.focus());
    };
  }, []);

  function submit(event: Event) {
    event.preventDefault();
    if (isReady) {
      onConfirm();
    }
  }

  // A page cannot always refuse Escape, so a busy dialog opens again.
  function closed() {
    if (isBusy) {
      dialog.current?.showModal();
    }
    onClose();
  }

  return (
    <dialog ref={dialog} aria-labelledby="dialog-title" onClose={closed}>
      <form onSubmit={submit}>
        <h2 id="dialog-title">{title}</h2>
        <Scrollable class="content" label="What will happen">
          {children}
        </Scrollable>
        <div class="buttons">
          <button type="button" onClick={onClose}>
            {confirm ? "Cancel" : "Close"}
          </button>
          {confirm && (
            <button type="submit" class={isDangerous ? "danger" : "primary"} disabled={!isReady}>
              {confirm}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

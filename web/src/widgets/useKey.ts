import { useEffect } from "preact/hooks";

/** Answers a key anywhere on the page, except while the person types or has a dialog open. */
export function useKey(key: string, run: () => void) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      const isTyping = event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])");
      const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
      if (event.key === key && !event.defaultPrevented && !isTyping && !hasModifier && !document.querySelector("dialog[open]")) {
        event.preventDefault();
        run();
      }
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [key, run]);
}

import { useEffect } from "preact/hooks";

/** Answers a key where the focus matches a selector, except while the person types or has a dialog open. */
export function useKey(key: string, run: () => void, where = "*") {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      const isTyping = event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])");
      const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
      const isHere = event.key === key && (document.activeElement ?? document.body).matches(where);
      if (isHere && !event.defaultPrevented && !isTyping && !hasModifier && !document.querySelector("dialog[open]")) {
        event.preventDefault();
        run();
      }
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [key, run, where]);
}

import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";

/** A button that unfolds a few more. Escape, a choice or a click elsewhere folds it again. */
export function Menu({ label, children }: { label: string; children: ComponentChildren }) {
  const menu = useRef<HTMLDetailsElement>(null);

  useEffect(() => {
    function onClick({ target }: MouseEvent) {
      const isInside = target instanceof Element && menu.current?.contains(target) && !target.closest("button");
      if (menu.current && !isInside) {
        menu.current.open = false;
      }
    }
    function onKeyDown(event: KeyboardEvent) {
      if (event.key === "Escape" && menu.current?.open) {
        event.stopPropagation();
        menu.current.open = false;
        menu.current.querySelector("summary")?.focus();
      }
    }
    document.addEventListener("click", onClick);
    document.addEventListener("keydown", onKeyDown);
    return () => {
      document.removeEventListener("click", onClick);
      document.removeEventListener("keydown", onKeyDown);
    };
  }, []);

  return (
    <details class="menu" ref={menu}>
      <summary class="button">{label}</summary>
      <div>{children}</div>
    </details>
  );
}

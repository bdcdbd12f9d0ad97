import type { ComponentChildren, Ref } from "preact";

interface ScrollableProps {
  label: string;
  class: string;
  boxRef?: Ref<HTMLElement>;
  onScroll?(): void;
  children: ComponentChildren;
}

export function Scrollable({ label, class: className, boxRef, onScroll, children }: ScrollableProps) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: The arrow keys scroll only what can take the focus.
    <section tabIndex={0} aria-label={label} class={`scrollable ${className}`} ref={boxRef} onScroll={onScroll}>
      {children}
    </section>
  );
}

import { measureElement, observeWindowOffset, observeWindowRect, Virtualizer, windowScroll } from "@tanstack/virtual-core";
import type { ComponentChildren } from "preact";
import { useCallback, useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import { useKey } from "./useKey";

interface VirtualListProps<T> {
  label: string;
  items: T[];
  /** A guess at a row's height, until it has been measured. */
  rowHeight: number;
  children(item: T): ComponentChildren;
}

const steps: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

/** The ID of the row that last had the focus. It outlasts its list, for when the person comes back. */
let lastFocused: string | undefined;

/** Draws only the rows that are in the window. A row keeps its elements while it changes, so no click on it is lost. */
export function VirtualList<T extends { id: string }>({ label, items, rowHeight, children }: VirtualListProps<T>) {
  const list = useRef<HTMLUListElement>(null);
  const [, redraw] = useReducer<number, void>((drawn) => drawn + 1, 0);
  const [top, setTop] = useState(0);
  const options = {
    count: items.length,
    estimateSize: useCallback(() => rowHeight, [rowHeight]),
    // Heights are remembered by key, since a row may move.
    getItemKey: useCallback((index: number) => items[index]?.id ?? index, [items]),
    overscan: 12,
    scrollMargin: top,
    initialRect: { width: innerWidth, height: innerHeight },
    initialOffset: scrollY,
    getScrollElement: () => window,
    observeElementRect: observeWindowRect,
    observeElementOffset: observeWindowOffset,
    scrollToFn: windowScroll,
    measureElement,
    onChange: () => redraw(),
  };
  const [virtualizer] = useState(() => new Virtualizer<Window, HTMLLIElement>(options));
  virtualizer.setOptions(options);
  useEffect(() => virtualizer._didMount(), [virtualizer]);

  const wantsFocus = useRef<number>();
  useLayoutEffect(() => {
    virtualizer._willUpdate();
    setTop(Math.round((list.current?.getBoundingClientRect().top ?? 0) + scrollY));
    const link = list.current?.querySelector<HTMLElement>(`[data-index="${wantsFocus.current}"] a`);
    if (link) {
      wantsFocus.current = undefined;
      link.focus();
    }
  });

  function moveFocus(event: KeyboardEvent) {
    const step = steps[event.key];
    const row = event.target instanceof Element ? event.target.closest("li") : null;
    if (step && row && !event.altKey) {
      event.preventDefault();
      focusRow(Number(row.dataset.index) + step);
    }
  }

  function focusRow(index: number) {
    wantsFocus.current = Math.max(0, Math.min(items.length - 1, index));
    virtualizer.scrollToIndex(wantsFocus.current);
    redraw();
  }

  // A page that has just opened has its focus on neither a row nor a control.
  useKey("ArrowDown", () => focusRow(items.findIndex((item) => item.id === lastFocused)), "body, #main");

  return (
    <ul class="virtual" aria-label={label} ref={list} style={{ height: virtualizer.getTotalSize() }} onKeyDown={moveFocus}>
      {virtualizer.getVirtualItems().map(({ index, start }) => {
        const item = items[index] as T;
        return (
          <li
            key={item.id}
            data-index={index}
            aria-posinset={index + 1}
            aria-setsize={items.length}
            ref={virtualizer.measureElement}
            onFocusIn={() => {
              lastFocused = item.id;
            }}
            style={{ transform: `translateY(${start - top}px)` }}
          >
            {children(item)}
          </li>
        );
      })}
    </ul>
  );
}

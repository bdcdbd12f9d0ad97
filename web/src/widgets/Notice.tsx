import type { ComponentChildren } from "preact";
import type { Resource } from "../api/useResource";
import { sentence } from "../words";
import { type Tone, ToneIcon } from "./Badge";

interface NoticeProps {
  tone: Tone;
  title?: string;
  actions?: ComponentChildren;
  /** A screen reader speaks it as it appears. */
  isAlert?: boolean;
  children?: ComponentChildren;
}

export function Notice({ tone, title, actions, isAlert, children }: NoticeProps) {
  return (
    <div class={`notice ${tone}`} role={isAlert ? "alert" : undefined}>
      <ToneIcon tone={tone} />
      <div class="text">
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {actions && <div class="buttons">{actions}</div>}
    </div>
  );
}

export function Warnings({ warnings }: { warnings: string[] | null }) {
  return (
    <>
      {[...new Set(warnings)].map((warning) => (
        <Notice key={warning} tone="warn">
          {sentence(warning)}
        </Notice>
      ))}
    </>
  );
}

export function Empty({ title, isPage, children }: { title: string; isPage?: boolean; children?: ComponentChildren }) {
  return (
    <div class="empty">
      {isPage ? <h1>{title}</h1> : <strong>{title}</strong>}
      {children && <p>{children}</p>}
    </div>
  );
}

export function Waiting({ children }: { children: string }) {
  return (
    <output class="waiting">
      <ToneIcon tone="busy" />
      {children}
    </output>
  );
}

/** Shows a resource once it is here, and otherwise why it is not. A value that could not be read again stays, with a warning. */
export function Loaded<T>({ resource, children }: { resource: Resource<T>; children: (value: T) => ComponentChildren }) {
  const { value, error, retry } = resource;
  const hasValue = value !== undefined;
  const retryButton = retry && (
    <button type="button" onClick={retry}>
      Try again
    </button>
  );
  return (
    <>
      {error && (
        <Notice tone={hasValue ? "warn" : "bad"} title={hasValue ? "This may be out of date" : undefined} actions={retryButton}>
          {sentence(error)}
        </Notice>
      )}
      {!error && !hasValue && <Waiting>Loading…</Waiting>}
      {hasValue && children(value)}
    </>
  );
}

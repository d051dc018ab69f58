import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { openSheet } from "../state/place";
import { closeOnBack } from "../state/trail";

/** A modal dialog. The browser traps the focus in it and closes it on Escape. Back closes it too. */
export function Sheet(props: { label: string; class?: string; onClose?: () => void; children: ComponentChildren }) {
  const close = props.onClose ?? (() => openSheet(null));
  const dialog = useRef<HTMLDialogElement>(null);
  // A stray click outside must not discard what was put into a form.
  const edited = useRef(false);
  const latestClose = useRef(close);
  latestClose.current = close;
  useLayoutEffect(() => closeOnBack(() => latestClose.current()), []);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      class={`sheet ${props.class ?? "padded"}`}
      aria-label={props.label}
      onCancel={close}
      onInput={(event) => {
        edited.current ||= (event.target as Element).closest("form") !== null;
      }}
      onPointerDown={(event) => event.target === event.currentTarget && !edited.current && close()}
    >
      <div>{props.children}</div>
    </dialog>
  );
}

/** Once the sheet has gone and given the focus back, so that the action may move it. */
export function closeThen(action: () => unknown): void {
  openSheet(null);
  setTimeout(action);
}

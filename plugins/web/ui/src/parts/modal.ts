import { useLayoutEffect, useRef } from "preact/hooks";

/** Opens the `<dialog>` that is given the ref `dialog`. Closing it gives the focus back. */
export function useModal() {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return { dialog, close: () => dialog.current?.close() };
}

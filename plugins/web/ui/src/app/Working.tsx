import { LoaderCircle } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { waiting } from "../api/waiting";
import { useStore } from "./store";

// What is over sooner than this should not make anything flash.
const QUIET_MS = 500;

/** Shows while a change, or the first load of a view, takes its time. */
export function Working() {
  const busy = useStore(waiting) > 0;
  const [slow, setSlow] = useState(false);
  const sign = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!busy) return setSlow(false);
    const timer = setTimeout(() => setSlow(true), QUIET_MS);
    return () => clearTimeout(timer);
  }, [busy]);
  // Only a popover can lie above an open dialog.
  useLayoutEffect(() => sign.current?.showPopover(), [slow]);
  if (!slow) return null;
  return (
    <div ref={sign} class="working" popover="manual" role="progressbar" aria-label="Please wait">
      <LoaderCircle /> Please wait…
    </div>
  );
}

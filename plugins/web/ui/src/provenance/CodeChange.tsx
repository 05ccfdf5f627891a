import { useState } from "preact/hooks";
import { Message } from "../parts/states";
import type { FileChange, Line } from "./api";

const OPEN_UP_TO = 300;

/** One file, with the two runs' lines side by side. */
export function CodeChange({ file }: { file: FileChange }) {
  const [open, setOpen] = useState(file.hunks.flat().length <= OPEN_UP_TO);
  return (
    <details class="file" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{file.name}</code> <span class="tag">{file.status}</span>
      </summary>
      {file.note && (
        <p class="muted padded">
          <Message text={file.note} />
        </p>
      )}
      {open && file.hunks.length > 0 && (
        <table class="lines" aria-label={file.name}>
          {file.hunks.map((hunk) => (
            <tbody key={String(hunk[0])}>{hunk.map(row)}</tbody>
          ))}
        </table>
      )}
    </details>
  );
}

function row([oldNumber, old, newNumber, now]: Line) {
  const side = (number: number | null, text: string | null, Mark: "del" | "ins") => {
    const line = text?.replace(/\r?\n$/, "");
    const changed = text !== null && old !== now;
    return (
      <>
        <td class="number muted">{number}</td>
        <td class={changed ? Mark : text === null ? "absent" : ""}>
          {changed ? <Mark>{line}</Mark> : line}
        </td>
      </>
    );
  };
  return (
    <tr key={`${oldNumber} ${newNumber}`}>
      {side(oldNumber, old, "del")}
      {side(newNumber, now, "ins")}
    </tr>
  );
}

/** A node's ports, or a flow's inputs, as rows of fields. */
import { Plus, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { Field, Select, Toggle } from "../parts/forms";
import { type Mistakes, NEW_PORT, type PortForm } from "./forms";
import { DTYPES, type Issue, isOfPort, local } from "./types";

const AT_FIRST = 30;
const WORDS = {
  requires: { title: "Requires", one: "required port", key: "Argument" },
  provides: { title: "Provides", one: "provided port", key: "Returned key" },
  inputs: { title: "Inputs", one: "input", key: "" },
};

interface PortsProps {
  flow: string;
  live: boolean;
  side: keyof typeof WORDS;
  ports: PortForm[];
  mistakes: Mistakes;
  issues: Issue[];
  onChange: (ports: PortForm[]) => void;
}

export function Ports(props: PortsProps) {
  const { side, ports, onChange } = props;
  const { title, one } = WORDS[side];
  const [most, setMost] = useState(AT_FIRST);
  function add({ currentTarget: button }: { currentTarget: HTMLElement }) {
    onChange([...ports, NEW_PORT]);
    setMost(Math.max(most, ports.length + 1));
    requestAnimationFrame(() =>
      button.closest("section")?.querySelector<HTMLElement>("fieldset:last-of-type input")?.focus(),
    );
  }
  return (
    <section class="entries" aria-label={title}>
      <h3>{title}</h3>
      {ports.slice(0, most).map((port, index) => (
        <PortRow key={index} {...props} port={port} index={index} />
      ))}
      <div class="row">
        {ports.length > most && (
          <button type="button" onClick={() => setMost(ports.length)}>
            Show all {ports.length}
          </button>
        )}
        <button type="button" onClick={add}>
          <Plus /> Add {one}
        </button>
      </div>
    </section>
  );
}

function PortRow(props: PortsProps & { port: PortForm; index: number }) {
  const { flow, live, side, ports, port, index, mistakes, issues, onChange } = props;
  const set = (changes: Partial<PortForm>) => onChange(ports.with(index, { ...port, ...changes }));
  const mistake = (field: string) => mistakes.get(`${side}.${index}.${field}`);
  const names = [local(flow, port.name), port.port];
  const issue = issues.find((found) => isOfPort(found, names));
  const label = `${WORDS[side].one} ${index + 1}`;
  const timed = port.interval || port.stream || (live && side !== "inputs");
  return (
    <fieldset class="entry" aria-label={label}>
      <div class="main">
        <Field
          label="Message"
          value={port.name}
          error={mistake("name")}
          onText={(name) => set(side === "inputs" ? { name, port: "" } : { name })}
        />
        {side === "inputs" ? (
          <Field
            label="Initial value"
            value={port.initial ?? ""}
            placeholder="none"
            error={mistake("initial")}
            onText={(initial) => set({ initial })}
          />
        ) : (
          <Field
            label={WORDS[side].key}
            value={port.port}
            placeholder={port.name.split(".").at(-1)}
            onText={(key) => set({ port: key })}
          />
        )}
        <button
          type="button"
          class="icon"
          title={`Remove ${label}`}
          onClick={() => onChange(ports.toSpliced(index, 1))}
        >
          <X />
        </button>
      </div>
      <div class="row options">
        <Select
          label="Type"
          value={port.dtype}
          options={DTYPES}
          onChoose={(dtype) => set({ dtype, item: null })}
        />
        {port.dtype === "list" && (
          <Select
            label="of"
            value={port.item ?? ""}
            options={[["", "anything"], ...DTYPES]}
            onChoose={(item) => set({ item: item || null })}
          />
        )}
        {side === "provides" && (
          <Toggle label="Stream" on={port.stream} onToggle={(stream) => set({ stream })} />
        )}
        {side === "requires" && live && (
          <Toggle label="Wakes" on={port.trigger} onToggle={(trigger) => set({ trigger })} />
        )}
        {timed && (
          <Field
            label="Interval"
            value={port.interval}
            placeholder="0 s"
            error={mistake("interval")}
            onText={(interval) => set({ interval })}
          />
        )}
      </div>
      {issue && <small class="invalid">{issue.message}</small>}
    </fieldset>
  );
}

import { X } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { useQuery } from "../api/hooks";
import type { FlowInput, Values } from "../api/types";
import { Field, Select } from "../parts/forms";
import { Notice } from "../parts/states";
import type { Reading } from "../submit/fields";
import { settingsOf } from "./api";
import { readSetting, settingText } from "./reading";
import "./overrides.css";

interface Options {
  /** The parameters of a run to start from. */
  like?: Values;
  /** What is typed to begin with, by name. */
  texts?: Record<string, string>;
  read?: (setting: FlowInput, text: string) => Reading;
}

/** A form's overrides. Its `readings` go with those of the inputs, and all of it to `Overrides`. */
export function useOverrides(flow: string, draft: boolean, options: Options = {}) {
  const { like = {}, texts = {}, read = readSetting } = options;
  const query = useQuery(["settings", flow, draft], () => settingsOf(flow, draft));
  const [typed, setTyped] = useState<Record<string, string | null>>(texts);
  const offered = (query.data ?? []).map((setting) => {
    const { name, dtype } = setting.spec;
    const before = name in like ? settingText(dtype, like[name]) : null;
    return { setting, text: typed[name] === undefined ? before : typed[name] };
  });
  const chosen = offered.flatMap(({ setting, text }) => {
    if (text === null) return [];
    const { name } = setting.spec;
    const keepsNull = like[name] === null && typed[name] === undefined; // no text says that of a str
    const reading: Reading = keepsNull ? { name, values: [null] } : read(setting, text);
    return { setting, text, reading };
  });
  return {
    chosen,
    others: offered.filter(({ text }) => text === null).map(({ setting }) => setting),
    readings: chosen.map(({ reading }) => reading),
    /** Until then a form that starts from a run would leave that run's overrides out. */
    ready: query.data !== undefined,
    error: query.error?.message,
    type: (name: string, text: string | null) => setTyped({ ...typed, [name]: text }),
  };
}

const shown = ({ spec, initial }: FlowInput) => settingText(spec.dtype, initial);

export function Overrides({ chosen, others, error, type }: ReturnType<typeof useOverrides>) {
  const box = useRef<HTMLDivElement>(null);
  const [picked, setPicked] = useState("");
  const next = others.find(({ spec }) => spec.name === picked) ?? others[0];
  const focus = (selector: string) =>
    requestAnimationFrame(() => box.current?.querySelector<HTMLElement>(selector)?.focus());

  function add(setting: FlowInput) {
    type(setting.spec.name, shown(setting));
    focus(`[data-name="${CSS.escape(setting.spec.name)}"] input`);
  }

  function remove(name: string) {
    type(name, null);
    focus("select");
  }

  if (!chosen.length && !next) return <Notice>{error}</Notice>;
  return (
    <div class="overrides" ref={box}>
      {chosen.map(({ setting, text, reading: { name, error } }) => (
        <div class="override" key={name} data-name={name}>
          <Field
            label={name}
            tag={setting.spec.dtype}
            value={text}
            onText={(text) => type(name, text)}
            error={error}
            hint={
              setting.spec.dtype === "secret"
                ? "The name of a stored secret"
                : `In the flow: ${shown(setting).slice(0, 60)}`
            }
          />
          <button type="button" class="icon" title={`Remove ${name}`} onClick={() => remove(name)}>
            <X />
          </button>
        </div>
      ))}
      {next && (
        <div class="row">
          <Select
            label="Setting"
            value={next.spec.name}
            options={others.map(({ spec }) => spec.name)}
            onChoose={setPicked}
          />
          <button type="button" onClick={() => add(next)}>
            Override
          </button>
        </div>
      )}
    </div>
  );
}

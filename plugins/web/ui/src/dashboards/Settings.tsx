/** The form for one widget. */
import { Plus, X } from "lucide-preact";
import { unique } from "../app/values";
import { Field, Select, Toggle } from "../parts/forms";
import type { Bindable, Config, Option, Pin, Series, Widget } from "./api";
import { flowOf, titleOf } from "./bindings";
import { DEFAULT_LATEST } from "./Chart";
import { NumberEntry, ParsedEntry, readValue, Suggesting, TextEntry, valueText } from "./entries";
import { KINDS } from "./kinds";

const MOST_SERIES = 12;
const EXAMPLE = "flow.message";

interface SettingsProps {
  widget: Widget;
  messages: Bindable[];
  onChange: (widget: Widget) => void;
}

interface PartProps {
  config: Config;
  /** The messages that suit the widget. */
  offers: Bindable[];
  set: (changes: Config) => void;
}

const names = (messages: Bindable[]) => messages.map(({ name }) => name);

export function Settings({ widget, messages, onChange }: SettingsProps) {
  const { config, type } = widget;
  const offers = messages.filter(KINDS[type].suits);
  const set = (changes: Config) => onChange({ ...widget, config: { ...config, ...changes } });
  const dtype = messages.find(({ name }) => name === config.target)?.dtype;
  const is = (...types: string[]) => types.includes(type);
  const binding = (label: string, key: "message" | "target") =>
    key in config && (
      <Suggesting
        label={label}
        value={config[key] ?? ""}
        placeholder={EXAMPLE}
        offers={names(offers)}
        onText={(text) => set({ [key]: text })}
      />
    );
  const number = (
    label: string,
    key: "min" | "max" | "step" | "precision",
    placeholder: string,
  ) => (
    <NumberEntry
      {...{ label, placeholder }}
      value={config[key]}
      onValue={(value) => set({ [key]: value })}
    />
  );
  return (
    <div class="settings">
      <Field
        label="Title"
        value={widget.title}
        placeholder={is("markdown") ? "" : titleOf(widget)}
        onText={(title) => onChange({ ...widget, title })}
      />
      {is("chart") && <ChartSettings {...{ config, offers, set }} />}
      {binding("Message", "message")}
      {binding("Publishes to", "target")}
      {is("gauge", "slider") && (
        <div class="pair">
          {number("Min", "min", "0")}
          {number("Max", "max", "100")}
        </div>
      )}
      {is("stat", "gauge", "slider") && (
        <div class="pair">
          <TextEntry label="Unit" value={config.unit} onValue={(unit) => set({ unit })} />
          {is("slider") ? number("Step", "step", "auto") : number("Decimals", "precision", "auto")}
        </div>
      )}
      {is("markdown") && (
        <Field
          label="Text"
          type="lines"
          hint="Markdown. HTML shows as text, and images as links."
          value={config.content ?? ""}
          onText={(content) => set({ content })}
        />
      )}
      {is("button") && (
        <div class="pair">
          <TextEntry label="Label" value={config.label} onValue={(label) => set({ label })} />
          <ParsedEntry
            label="Value"
            placeholder="true"
            initial={valueText(dtype, config.value)}
            read={(text) => readValue(dtype, text)}
            onValue={(value) => set({ value })}
          />
        </div>
      )}
      {is("dropdown") && (
        <ParsedEntry
          label="Options"
          type="lines"
          hint="One a line: `value`, or `Label = value`."
          initial={(config.options ?? []).map((option) => optionText(dtype, option)).join("\n")}
          read={(text) => readOptions(dtype, text)}
          onValue={(options = []) => set({ options })}
        />
      )}
    </div>
  );
}

const optionText = (dtype: string | undefined, { label, value }: Option) =>
  (label ? `${label} = ` : "") + valueText(dtype, value);

function readOptions(dtype: string | undefined, text: string): Option[] {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => {
    const [, label, value = line] = line.match(/^(.*?) = (.*)$/) ?? [];
    return { label: label?.trim(), value: readValue(dtype, value.trim()) };
  });
}

function ChartSettings({ config, offers, set }: PartProps) {
  const pinned = config.source === "runs";
  const recorded = offers.filter(({ live }) => !live);
  function setSource(source: string) {
    const bound = config.series?.[0]?.message;
    const metric = (recorded.find(({ name }) => name === bound) ?? recorded[0])?.name ?? "";
    const runs = { metric, flow: flowOf(metric), latest: DEFAULT_LATEST };
    if (source === "runs") return set({ source, runs, series: undefined });
    set({ source: undefined, runs: undefined, series: [{ message: config.runs?.metric ?? "" }] });
  }
  return (
    <>
      <Select
        label="Source"
        value={pinned ? "runs" : "live"}
        options={[
          ["live", "Messages"],
          ["runs", "Runs"],
        ]}
        onChoose={setSource}
      />
      {pinned ? (
        <PinSettings config={config} offers={recorded} set={set} />
      ) : (
        <SeriesSettings {...{ config, offers, set }} />
      )}
      <Toggle
        label="Log Y"
        on={Boolean(config.log_y)}
        onToggle={(on) => set({ log_y: on || undefined })}
      />
    </>
  );
}

function SeriesSettings({ config: { series = [] }, offers, set }: PartProps) {
  const change = (index: number, changes: Partial<Series>) =>
    set({ series: series.map((line, at) => (at === index ? { ...line, ...changes } : line)) });
  return (
    <>
      {series.map(({ message, label }, index) => (
        <div key={index} class="pair line">
          <Suggesting
            label={`Message ${index + 1}`}
            value={message}
            placeholder={EXAMPLE}
            offers={names(offers)}
            onText={(message) => change(index, { message })}
          />
          <TextEntry
            label={`Label ${index + 1}`}
            value={label}
            onValue={(label) => change(index, { label })}
          />
          <button
            type="button"
            class="icon"
            title={`Remove message ${index + 1}`}
            disabled={series.length === 1}
            onClick={() => set({ series: series.toSpliced(index, 1) })}
          >
            <X />
          </button>
        </div>
      ))}
      {series.length < MOST_SERIES && (
        <button type="button" onClick={() => set({ series: [...series, { message: "" }] })}>
          <Plus /> Add a message
        </button>
      )}
    </>
  );
}

function PinSettings({ config: { runs: pin = { metric: "" } }, offers, set }: PartProps) {
  const { metric } = pin;
  const change = (changes: Partial<Pin>) => set({ runs: { ...pin, ...changes } });
  const blanks = {
    flow: { flow: flowOf(metric), latest: DEFAULT_LATEST },
    group: { group: "" },
    ids: { ids: [] },
  };
  const choice = pin.ids ? "ids" : pin.group === undefined ? "flow" : "group";
  return (
    <>
      <Suggesting
        label="Metric"
        value={metric}
        offers={names(offers)}
        onText={(metric) => change({ metric })}
      />
      <Select
        label="Of"
        value={choice}
        options={[
          ["flow", "The latest runs"],
          ["group", "A sweep"],
          ["ids", "Chosen runs"],
        ]}
        onChoose={(key) => set({ runs: { metric, ...blanks[key as typeof choice] } })}
      />
      {choice === "flow" && (
        <div class="pair">
          <Suggesting
            label="Flow"
            value={pin.flow ?? ""}
            offers={unique(offers.map(({ flow }) => flow))}
            onText={(flow) => change({ flow })}
          />
          <NumberEntry
            label="How many"
            placeholder={String(DEFAULT_LATEST)}
            value={pin.latest}
            onValue={(latest) => change({ latest })}
          />
        </div>
      )}
      {choice === "group" && (
        <Field
          label="Sweep"
          hint="Its id, or the start of it."
          value={pin.group ?? ""}
          onText={(text) => change({ group: text.trim() })}
        />
      )}
      {choice === "ids" && (
        <ParsedEntry
          label="Run ids"
          type="lines"
          hint="Or their starts, with commas or on lines of their own."
          initial={pin.ids?.join("\n") ?? ""}
          read={(text) => text.split(/[\s,]+/).filter(Boolean)}
          onValue={(ids = []) => change({ ids })}
        />
      )}
    </>
  );
}

import { ListFilter, X } from "lucide-preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useQuery } from "../api/hooks";
import { Form } from "../parts/forms";
import { Message } from "../parts/states";
import { cut, queries } from "./api";
import "./query.css";

const EXAMPLE = 'param.lr < 0.01 and (metric.score > 0.9 or tag = "best")';

interface FilterBarProps {
  where: string;
  onApply: (where: string) => void;
}

/** A field for a filter, which offers what could come next and underlines a mistake. */
export function FilterBar({ where, onApply }: FilterBarProps) {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const marks = useRef<HTMLDivElement>(null);
  const [{ text, at }, setDraft] = useState({ text: where, at: 0 });
  const [offering, setOffering] = useState(false);
  const [active, setActive] = useState(-1);
  useLayoutEffect(() => setDraft({ text: where, at: [...where].length }), [where]);

  const asked = useQuery([text, at], async () => ({ ...(await queries.assist(text, at)), text }));
  const help = asked.stale ? undefined : asked.data;
  // The last options stay until the next arrive, or the list would flicker with each key.
  const options = (offering && asked.data?.options) || [];
  // What is still being typed is not wrong yet.
  const mistake = help?.mistake && !(offering && help.mistake.end >= at - 1) ? help.mistake : null;
  const problem = mistake?.problem ?? asked.error?.message;
  const [before, wrong, after] = mistake ? cut(text, mistake) : [];

  function scrollAlong() {
    if (marks.current && input.current) marks.current.scrollLeft = input.current.scrollLeft;
  }
  useLayoutEffect(scrollAlong);
  useLayoutEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);

  function follow() {
    const { value = "", selectionStart } = input.current ?? {};
    setDraft({ text: value, at: [...value.slice(0, selectionStart ?? 0)].length });
    setOffering(true);
    setActive(-1);
  }

  async function choose(index: number) {
    const field = input.current;
    const option = options[index]?.text;
    if (!field || !option) return;
    const [head, , tail] = cut(text, help ?? (await queries.assist(text, at)));
    const opening = `${head}${/[^\s([]$/.test(head) ? " " : ""}${option}`;
    const gap = /^(not )?in$/.test(option) ? " [" : " ";
    field.value = opening + gap + tail.trimStart();
    field.setSelectionRange(opening.length + gap.length, opening.length + gap.length);
    follow();
  }

  async function apply() {
    setOffering(false);
    const checked = help ?? (await queries.assist(text).catch(() => undefined));
    if (checked && !checked.mistake) onApply(text.trim());
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && !offering) follow();
    else if (step) setActive((Math.max(active, -step) + step + options.length) % options.length);
    else if (["Enter", "Tab"].includes(event.key) && options[active]) choose(active);
    else if (event.key === "Escape" && offering) setOffering(false);
    else return;
    event.preventDefault();
  }

  return (
    <Form class="filter" onSubmit={apply}>
      <div class="entry">
        <ListFilter />
        <input
          ref={input}
          type="text"
          role="combobox"
          aria-label="Filter"
          aria-autocomplete="list"
          aria-expanded={options.length > 0}
          aria-controls={`${id}-options`}
          aria-activedescendant={options[active] ? `${id}-${active}` : undefined}
          aria-invalid={Boolean(problem)}
          aria-describedby={`${id}-problem`}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          placeholder={EXAMPLE}
          value={text}
          onInput={follow}
          onClick={follow}
          onKeyDown={onKeyDown}
          onKeyUp={({ key }) => /^(ArrowLeft|ArrowRight|Home|End)$/.test(key) && follow()}
          onScroll={scrollAlong}
          onBlur={() => setOffering(false)}
        />
        <div ref={marks} class="marks" aria-hidden="true">
          {before}
          {mistake && <mark>{wrong || " "}</mark>}
          {after}
        </div>
        {text && (
          <button
            type="button"
            class="icon"
            title="Clear the filter"
            onClick={() => {
              setDraft({ text: "", at: 0 });
              onApply("");
            }}
          >
            <X />
          </button>
        )}
      </div>
      <button type="submit">Apply</button>
      <small id={`${id}-problem`} class="invalid" aria-live="polite">
        {problem && <Message text={problem.split("\n")[0] ?? ""} />}
      </small>
      <div
        id={`${id}-options`}
        class="options"
        role="listbox"
        aria-label="Completions"
        tabIndex={-1}
        hidden={!options.length}
        onMouseDown={(event) => event.preventDefault()}
      >
        {options.map((option, index) => (
          <button
            key={option.text}
            id={`${id}-${index}`}
            type="button"
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onClick={() => choose(index)}
          >
            <code class="clip">{option.text}</code>
            <small class="muted">{option.hint}</small>
          </button>
        ))}
      </div>
    </Form>
  );
}

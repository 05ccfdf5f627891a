/** CodeMirror, which build.mjs bundles apart so that it is fetched only when code is shown. */
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { unifiedMergeView } from "@codemirror/merge";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (tone: string, share: number) =>
  `color-mix(in srgb, var(--${tone}) ${share}%, transparent)`;

const THEME = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  "& .cm-content": { caretColor: "var(--text)" },
  "& .cm-gutters": { border: "0", background: "var(--sunken)", color: "var(--muted)" },
  ".faulty": { background: tint("bad", 12), boxShadow: "inset 2px 0 var(--bad)" },
  "&.cm-merge-b .cm-changedLine": { background: tint("good", 9) },
  "&.cm-merge-b .cm-changedText": { background: tint("good", 16) },
  "& .cm-deletedChunk": { background: tint("bad", 9) },
  "& .cm-deletedChunk .cm-deletedText": { background: tint("bad", 16) },
  "& .cm-deletedLine del": { textDecoration: "line-through" },
  "& .cm-collapsedLines::before, & .cm-collapsedLines::after": { content: "none" },
  "& .cm-collapsedLines": { background: "var(--hover)", color: "var(--muted)" },
});

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--cached)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--caution)" },
  { tag: tags.function(tags.definition(tags.variableName)), color: "var(--accent)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

// Left to replace coloured text, Chromium carries the colour over in a style attribute, which the
// page's policy forbids.
const TYPING_OVER = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== "insertText" || !data || state.selection.main.empty || state.readOnly)
      return false;
    view.dispatch(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

function mount(host: HTMLElement, label: string, doc: string, extensions: Extension) {
  // In a shadow root CodeMirror adopts its styles. The page's policy forbids a <style> element.
  const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  const named = EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" });
  return new EditorView({ doc, root, parent: root, extensions: [THEME, named, extensions] });
}

export interface EditorOptions {
  label: string;
  text: string;
  readOnly: boolean;
  onText: (text: string) => void;
}

export function openEditor(host: HTMLElement, { label, text, readOnly, onText }: EditorOptions) {
  const fault = new Compartment();
  let shown = text;
  const view = mount(host, label, text, [
    [pythonLanguage, syntaxHighlighting(COLOURS), indentUnit.of("    "), indentOnInput()],
    [lineNumbers(), bracketMatching(), history(), fault.of([]), EditorState.readOnly.of(readOnly)],
    TYPING_OVER,
    keymap.of([...defaultKeymap, ...historyKeymap, ...(readOnly ? [] : [indentWithTab])]),
    EditorView.updateListener.of(({ docChanged, state, transactions }) => {
      if (!docChanged || transactions.some((change) => change.isUserEvent("shown"))) return;
      shown = state.doc.toString();
      onText(shown);
    }),
  ]);
  return {
    close: () => view.destroy(),
    /** Show a text that was not typed here, and mark the line that is at fault. */
    show(wanted: string, faultyLine = 0) {
      if (wanted !== shown) {
        shown = wanted;
        const changes = { from: 0, to: view.state.doc.length, insert: wanted };
        view.dispatch({ changes, userEvent: "shown" });
      }
      const marked = EditorView.decorations.compute(["doc"], ({ doc }) => {
        const line = doc.line(Math.min(faultyLine, doc.lines));
        return Decoration.set(Decoration.line({ class: "faulty" }).range(line.from));
      });
      view.dispatch({ effects: fault.reconfigure(faultyLine ? marked : []) });
    },
  };
}

export function openDifference(host: HTMLElement, label: string, before: string, after: string) {
  const merge = { original: before, mergeControls: false, collapseUnchanged: { margin: 2 } };
  const fixed = [EditorView.editable.of(false), EditorState.readOnly.of(true)];
  const view = mount(host, label, after, [unifiedMergeView(merge), fixed, EditorView.lineWrapping]);
  return () => view.destroy();
}

/** The code editor, and the difference of two texts. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Notice } from "../parts/states";
import type * as CodeMirror from "./codemirror";

/** Where build.mjs has put codemirror.ts. */
declare const EDITOR_URL: string;

function useCodeMirror() {
  const [library, setLibrary] = useState<typeof CodeMirror>();
  const [problem, setProblem] = useState("");
  useLayoutEffect(() => {
    import(EDITOR_URL).then(setLibrary, () =>
      setProblem("The editor could not be loaded. Reload the page."),
    );
  }, []);
  return { library, problem, host: useRef<HTMLDivElement>(null) };
}

export function Editor(props: CodeMirror.EditorOptions & { faultyLine?: number }) {
  const { library, problem, host } = useCodeMirror();
  const editor = useRef<ReturnType<typeof CodeMirror.openEditor> | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  useLayoutEffect(() => {
    if (!library || !host.current) return;
    const onText = (text: string) => latest.current.onText(text);
    editor.current = library.openEditor(host.current, { ...latest.current, onText });
    return editor.current.close;
  }, [library]);
  useLayoutEffect(
    () => editor.current?.show(props.text, props.faultyLine),
    [library, props.text, props.faultyLine],
  );
  return problem ? <Notice>{problem}</Notice> : <div ref={host} class="flow-editor" />;
}

export function Difference(props: { label: string; before: string; after: string }) {
  const { label, before, after } = props;
  const { library, problem, host } = useCodeMirror();
  useLayoutEffect(() => {
    if (library && host.current) return library.openDifference(host.current, label, before, after);
  }, [library, label, before, after]);
  return problem ? <Notice>{problem}</Notice> : <div ref={host} class="flow-difference" />;
}

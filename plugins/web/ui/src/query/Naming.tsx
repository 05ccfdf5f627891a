import { useState } from "preact/hooks";
import { useQuery } from "../api/hooks";
import { commaSeparated } from "../app/format";
import { Field } from "../parts/forms";
import { queries } from "./api";

/** The name and tags of runs yet to start: the form's `fields`, and what was `given` in them. */
export function useNaming() {
  const supported = useQuery("naming", () => queries.assist("")).data;
  const [name, setName] = useState("");
  const [tags, setTags] = useState("");
  const fields = supported && (
    <>
      <Field label="Run name" value={name} onText={setName} placeholder="none" />
      <Field label="Run tags" value={tags} onText={setTags} hint="Commas separate tags." />
    </>
  );
  const given = { name: name.trim() || undefined, tags: tags ? commaSeparated(tags) : undefined };
  return { fields, given };
}

import { get, part, send } from "../api/client";
import type { Action, Outcome } from "../api/types";

/** Places in a filter count characters, where a string's indexes count UTF-16 units. */
interface Place {
  start: number;
  end: number;
}

interface Assistance extends Place {
  options: { text: string; hint: string }[];
  mistake: (Place & { problem: string }) | null;
}

export interface Changes {
  name?: string;
  note?: string;
  add_tags?: string[];
  remove_tags?: string[];
}

export type Chosen = { ids: string[] } | { where: string; expect: number };

export const queries = {
  assist: (where: string, at?: number) => get<Assistance>("/query/assist", { where, at }),
  annotate: (id: string, changes: Changes) => send("PATCH", `/runs/${part(id)}`, changes),
  annotateAll: (chosen: Chosen, changes: Changes) =>
    send("POST", "/query/annotate", { ...chosen, ...changes }),
  act: (action: Action, chosen: Chosen) =>
    send<Outcome>("POST", "/runs/bulk", { action, ...chosen }),
};

/** The text before, at and after a place. */
export function cut(text: string, { start, end }: Place): [string, string, string] {
  const characters = [...text];
  const piece = (from: number, to?: number) => characters.slice(from, to).join("");
  return [piece(0, start), piece(start, end), piece(end)];
}

export const equals = (field: string, text: string) => `${field} = ${JSON.stringify(text)}`;

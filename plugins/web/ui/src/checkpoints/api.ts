import { get, part, send } from "../api/client";
import type { Run } from "../api/types";

interface Checkpoint {
  node: string;
  saved_at: string;
}

export const checkpoints = (id: string) => get<Checkpoint[]>(`/runs/${part(id)}/checkpoints`);
export const resume = (id: string) => send<Run>("POST", `/runs/${part(id)}/resume`);

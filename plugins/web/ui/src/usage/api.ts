import { get, part } from "../api/client";

export type Measure = "cpu" | "memory" | "gpu" | "gpu_memory";
export type NodeUsage = { node: string; seconds: number[] } & Record<Measure, (number | null)[]>;

export const usageOf = (id: string) => get<NodeUsage[]>(`/runs/${part(id)}/usage`);

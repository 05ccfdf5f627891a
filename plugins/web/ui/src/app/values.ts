import type { Value, Values } from "../api/types";

export const unique = <T>(items: T[] = []) => [...new Set(items)];

export const isRecord = (value: Value | undefined): value is Values =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const isArtifact = (value: Value | undefined): value is { digest: string; name: string } =>
  isRecord(value) && typeof value.digest === "string" && /^sha256:[0-9a-f]{64}$/.test(value.digest);

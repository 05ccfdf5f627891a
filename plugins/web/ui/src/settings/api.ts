import { get, list, part, send } from "../api/client";

export type TokenKind = "/tokens" | "/workers/tokens";

interface Token {
  name: string;
  role?: string;
  created_at: string;
}

interface Worker {
  name: string;
  labels: string[];
  in_flight: number;
  max_parallel: number;
  cpus: number;
  gpus: number;
  python: string;
  last_seen: string;
}

export const administration = {
  tokens: (kind: TokenKind) => get<Token[]>(kind),
  mint: (kind: TokenKind, body: { name: string; role?: string }) =>
    send<{ name: string; token: string }>("POST", kind, body),
  revoke: (kind: TokenKind, name: string) => send("DELETE", `${kind}/${part(name)}`),
  secrets: () => list<string>("/secrets"),
  setSecret: (name: string, value: string) => send("PUT", `/secrets/${part(name)}`, { value }),
  deleteSecret: (name: string) => send("DELETE", `/secrets/${part(name)}`),
  workers: () => get<Worker[]>("/workers"),
};

import { useState } from "preact/hooks";
import { IDLE_POLL_MS, useChange, useQuery, useRights } from "../api/hooks";
import { ROLES } from "../api/types";
import { counted } from "../app/format";
import { Field, Form, Select } from "../parts/forms";
import { Card, CopyButton, PageHeading, Time } from "../parts/layout";
import { Notice } from "../parts/states";
import { administration, type TokenKind } from "./api";
import { Registry } from "./Registry";
import { Space } from "./Space";

export function SettingsPage() {
  const { isAdmin, mayChange } = useRights();
  return (
    <div class="narrow stack">
      <PageHeading title="Settings" />
      {isAdmin ? (
        <Tokens
          kind="/tokens"
          title="Tokens"
          hint="Viewers look, members also run flows, admins also manage tokens"
        />
      ) : (
        <Notice tone="info">Only an admin can manage tokens.</Notice>
      )}
      {mayChange && <Secrets />}
      <Workers />
      {isAdmin && (
        <Tokens
          kind="/workers/tokens"
          title="Worker tokens"
          hint="Each lets a machine attach with fluksio-worker"
        />
      )}
      {isAdmin && <Space />}
    </div>
  );
}

function Tokens({ kind, title, hint }: { kind: TokenKind; title: string; hint: string }) {
  const query = useQuery(kind, () => administration.tokens(kind));
  const [name, setName] = useState("");
  const [role, setRole] = useState(kind === "/tokens" ? "member" : undefined);
  const [minted, setMinted] = useState<{ name: string; token: string }>();
  const { attempt, busy, error } = useChange();
  async function mint() {
    setMinted(await administration.mint(kind, { name: name.trim(), role }));
    setName("");
  }
  return (
    <Card title={title} hint={hint}>
      <Registry
        query={query}
        empty="None yet."
        describe={(token) => (
          <>
            {token.role && <span class="tag">{token.role}</span>}
            <span class="muted">
              created <Time moment={token.created_at} />
            </span>
          </>
        )}
        removal={{
          verb: "Revoke",
          consequence: "Whoever uses this token loses access at once.",
          remove: (doomed) => administration.revoke(kind, doomed),
        }}
      />
      {minted && (
        <Notice tone="info" action={<CopyButton label="Copy" text={minted.token} />}>
          The token for {minted.name} is shown only this once:{" "}
          <code class="whole">{minted.token}</code>
        </Notice>
      )}
      <Form class="adding" onSubmit={() => attempt(mint)}>
        <Field label="Name" required value={name} onText={setName} error={error} />
        {role && <Select label="Role" value={role} options={ROLES} onChoose={setRole} />}
        <button type="submit" disabled={busy}>
          Create token
        </button>
      </Form>
    </Card>
  );
}

function Secrets() {
  const query = useQuery("secrets", async () =>
    (await administration.secrets()).map((name) => ({ name })),
  );
  const [name, setName] = useState("");
  const [value, setValue] = useState("");
  const { attempt, busy, error } = useChange();
  async function save() {
    await administration.setSecret(name.trim(), value);
    setName("");
    setValue("");
  }
  const removal = {
    verb: "Delete",
    consequence: "Flows that name this secret can no longer run.",
    remove: administration.deleteSecret,
  };
  return (
    <Card title="Secrets" hint="Nodes get them by name; a value is never shown again">
      <Registry query={query} empty="None yet." removal={removal} />

      <Form class="adding" onSubmit={() => attempt(save)}>
        <Field label="Name" required value={name} onText={setName} error={error} />
        <Field label="Value" type="password" required value={value} onText={setValue} />
        <button type="submit" disabled={busy}>
          Set secret
        </button>
      </Form>
    </Card>
  );
}

function Workers() {
  const query = useQuery("workers", administration.workers, {
    follows: () => true,
    pollMs: () => IDLE_POLL_MS,
  });
  return (
    <Card title="Workers" hint="Machines that run the nodes which ask for a device">
      <Registry
        query={query}
        empty="None is attached. Start fluksio-worker with a worker token on the other machine."
        describe={(worker) => (
          <>
            {worker.labels.map((label) => (
              <span key={label} class="tag">
                {label}
              </span>
            ))}
            <span class="muted end">
              {worker.in_flight} of {worker.max_parallel} busy · {counted(worker.cpus, "CPU")} ·{" "}
              {counted(worker.gpus, "GPU")} · Python {worker.python}
            </span>
          </>
        )}
      />
    </Card>
  );
}

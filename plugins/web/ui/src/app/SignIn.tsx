import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useChange } from "../api/hooks";
import { Field, Form } from "../parts/forms";
import { useTitle } from "../parts/layout";
import { Brand } from "./Shell";

/** Stands in for any page, so that a shared link opens once its reader has signed in. */
export function SignIn({ refusal }: { refusal: string }) {
  const [token, setToken] = useState("");
  const { attempt, busy, error } = useChange();
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <Brand />
      <Form class="card padded stack" onSubmit={() => attempt(() => api.signIn(token.trim()))}>
        <h1>Sign in</h1>
        <p class="muted">
          Open the link that <code>fluksio serve</code> printed, or paste a token. An admin makes
          tokens under Settings.
        </p>
        <Field
          label="Token"
          type="password"
          required
          value={token}
          onText={setToken}
          error={error || refusal}
        />
        <button type="submit" class="primary" disabled={busy}>
          Sign in
        </button>
      </Form>
    </main>
  );
}

import { ErrorMessage, InputField } from "../components/primitives.js";
import { signIn, signInError } from "../state/session.js";

export function SignIn() {
  const handleSubmit = (event: Event) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    void signIn({ token: String(form.get("token")).trim() });
  };

  return (
    <main class="sign-in">
      <form class="card" onSubmit={handleSubmit}>
        <img src="/assets/icon.svg" alt="" width={44} height={44} />
        <h1>Sign in to Holdpoint</h1>
        <p class="muted">
          Nothing moves without a named person. Whatever you approve or stop is recorded under your name.
        </p>

        <InputField label="Your token" type="password" name="token" required autocomplete="off" placeholder="hp_…" />
        <ErrorMessage message={signInError.value} />
        <button type="submit" class="primary">
          Sign in
        </button>

        <p class="muted small">
          <code>holdpoint console</code> prints a one-time link instead, and{" "}
          <code>holdpoint token add person:NAME</code> makes a token.
        </p>
      </form>
    </main>
  );
}

import { useSignalEffect } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { Alerts } from "./components/alerts.js";
import { TopBar } from "./components/top-bar.js";
import { History } from "./screens/history.js";
import { Inbox } from "./screens/inbox.js";
import { ProposalPage } from "./screens/proposal.js";
import { RefusalPage } from "./screens/refusal.js";
import { SignIn } from "./screens/sign-in.js";
import { Sources } from "./screens/sources.js";
import { inbox, stoppedSources } from "./state/cell.js";
import { route } from "./state/route.js";
import { session } from "./state/session.js";

export function App() {
  useSignalEffect(() => {
    const pendingPrefix = inbox.value.size > 0 ? `(${inbox.value.size}) ` : "";
    document.title = `${pendingPrefix}${stoppedSources.value.length > 0 ? "Stopped · " : ""}Holdpoint`;
  });

  if (session.value === undefined) return null;
  if (session.value === null) return <SignIn />;

  return (
    <>
      <div class="app-header">
        <TopBar session={session.value} />
        <Alerts />
      </div>
      <main>
        <ErrorBoundary key={route.value[0]}>
          <Screen />
        </ErrorBoundary>
      </main>
    </>
  );
}

function Screen() {
  const [screen, id, seq] = route.value;
  if (screen === "sources") return <Sources id={id} />;
  if (screen !== "history") return <Inbox id={id} />;
  if (!id) return <History />;

  return (
    <div class="page">
      <a class="back-link" href="#/history">
        ← History
      </a>
      {seq ? <RefusalPage key={`${id} ${seq}`} source={id} seq={Number(seq)} /> : <ProposalPage key={id} id={id} />}
    </div>
  );
}

/** Keeps the STOP button mounted when a screen throws. */
function ErrorBoundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((cause) => reportError(cause));
  if (!error) return children;
  return <p class="page error">This screen failed ({String(error)}). STOP still works. Reload to try again.</p>;
}

import type { Session } from "../../src/protocol/session.js";
import { inbox, sources } from "../state/cell.js";
import { route } from "../state/route.js";
import { signOut } from "../state/session.js";
import { stopAll } from "../state/stop-request.js";

const SCREENS = { inbox: "Inbox", sources: "Sources", history: "History" };

export function TopBar({ session: { you, org_id, read_only } }: { session: Session }) {
  const [current = "inbox"] = route.value;
  const hasLiveFeed = sources.value.some(({ origin }) => origin === "unverified");
  const pendingCount = inbox.value.size;

  return (
    <header class="top-bar">
      {read_only ? <span class="read-only">Recording, read-only</span> : <StopButton />}

      <div class="brand">
        <img src="/assets/icon.svg" alt="" width={28} height={28} />
        <div>
          <strong>Holdpoint</strong>
          <span>
            {org_id} · {hasLiveFeed ? "includes unverified feeds" : "simulation"}
          </span>
        </div>
      </div>

      <nav aria-label="Screens">
        {Object.entries(SCREENS).map(([screen, name]) => (
          <a key={screen} href={`#/${screen}`} aria-current={screen === current ? "page" : undefined}>
            {name}
            {screen === "inbox" && pendingCount > 0 && <span class="badge">{pendingCount}</span>}
          </a>
        ))}
      </nav>

      <div class="user">
        <strong>{you.id}</strong>
        <span>
          {you.role}
          {!read_only && (
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          )}
        </span>
      </div>
    </header>
  );
}

/** First in the tab order, and never disabled. */
function StopButton() {
  return (
    <button type="button" class="stop" title="Stop every machine" aria-keyshortcuts="Escape" onClick={stopAll}>
      STOP <kbd>Esc</kbd>
    </button>
  );
}

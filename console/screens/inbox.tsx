import { useEffect, useRef, useState } from "preact/hooks";
import { formatProposalTitle } from "../../src/projections/command-text.js";
import { TimeLeft } from "../components/primitives.js";
import { FORMATTER } from "../format/numbers.js";
import { inbox, type PendingProposal } from "../state/cell.js";
import { connection } from "../state/connection.js";
import { isWideLayout } from "../state/media.js";
import { replaceRoute } from "../state/route.js";
import { ProposalPage } from "./proposal.js";

const MAX_VISIBLE_ROWS = 100;

/** The URL selects the open proposal, so list updates never replace it. */
export function Inbox({ id }: { id: string | undefined }) {
  const isWide = isWideLayout.value;
  const [oldest] = inbox.value.keys();

  useEffect(() => {
    if (!id && oldest && isWide) replaceRoute("inbox", oldest);
  }, [id, oldest, isWide]);

  if (!id && !oldest) return <EmptyInbox />;
  return (
    <div class="split">
      {(isWide || !id) && <PendingList openId={id} />}
      {id && (
        <div class="page">
          {!isWide && (
            <a class="back-link" href="#/inbox">
              ← Inbox
            </a>
          )}
          <ProposalPage key={id} id={id} />
        </div>
      )}
    </div>
  );
}

function EmptyInbox() {
  if (connection.value === "connecting") return <h1 class="empty muted">Connecting…</h1>;

  return (
    <div class="empty">
      <img src="/assets/icon.svg" alt="" width={44} height={44} />
      <h1>Nothing is waiting</h1>
      <p class="muted">
        When an agent proposes a move, it appears here with its preview. Nothing moves until a person approves it.
      </p>
      <p class="muted">
        No agent yet? <code>holdpoint up --demo-agent</code> runs a scripted one.
      </p>
    </div>
  );
}

function PendingList({ openId }: { openId: string | undefined }) {
  const [isHovered, setHovered] = useState(false);
  const visibleRows = useRef(new Map<string, PendingProposal>());
  const pending = inbox.value;

  const oldestRows = [...pending].slice(0, MAX_VISIBLE_ROWS);
  // While the list is hovered, ended rows stay so that no row moves under the pointer.
  visibleRows.current = new Map(isHovered ? [...visibleRows.current, ...oldestRows] : oldestRows);
  const Heading = openId ? "h2" : "h1";

  return (
    <nav
      class="list"
      aria-label="Waiting proposals"
      onPointerEnter={() => setHovered(true)}
      onPointerLeave={() => setHovered(false)}
    >
      <Heading>Waiting for approval</Heading>
      <ul>
        {[...visibleRows.current].map(([id, proposal]) => (
          <li key={id}>
            <Row proposal={proposal} isOpen={id === openId} hasEnded={!pending.has(id)} />
          </li>
        ))}
      </ul>
      {visibleRows.current.size === 0 && <p>Nothing is waiting.</p>}
      {pending.size > MAX_VISIBLE_ROWS && <p>And {pending.size - MAX_VISIBLE_ROWS} newer ones.</p>}
    </nav>
  );
}

function Row({ proposal, isOpen, hasEnded }: { proposal: PendingProposal; isOpen: boolean; hasEnded: boolean }) {
  const { proposal_id, source, requested_by, expires_at, approvals, approvals_needed } = proposal;
  const className = hasEnded ? "row ended" : "row";

  return (
    <a href={`#/inbox/${proposal_id}`} aria-current={isOpen ? "true" : undefined} class={className}>
      <span class="row-line">
        <strong>{source}</strong>
        {hasEnded ? <span class="time-left small muted">ended</span> : <TimeLeft expiresAt={expires_at} />}
      </span>
      <span>{formatProposalTitle(proposal, FORMATTER)}</span>
      <span class="row-line muted small">
        <span>{requested_by}</span>
        {approvals_needed > 1 && <span>{`${approvals.length} of ${approvals_needed}`}</span>}
      </span>
    </a>
  );
}

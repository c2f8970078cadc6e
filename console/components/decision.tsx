import { useState } from "preact/hooks";
import { getLimitLabel } from "../../src/envelope/limits/index.js";
import { type ApprovalObstacle, findApprovalObstacle, isFinalApproval } from "../../src/projections/approval-rules.js";
import type { Trace } from "../../src/protocol/queries.js";
import type { ProposalView } from "../../src/protocol/replies.js";
import { PROPOSAL_STATES } from "../format/labels.js";
import { formatAmount, formatTime } from "../format/numbers.js";
import { findSource } from "../state/cell.js";
import { connection } from "../state/connection.js";
import { useAction, useClickGuard } from "../state/hooks.js";
import { isApprover, session } from "../state/session.js";
import { Card, ErrorMessage, InputField, Quote } from "./primitives.js";

const OBSTACLE_MESSAGES: Record<ApprovalObstacle, string> = {
  script: "The console is for people.",
  agent: "The console is for people.",
  viewer: "You are a viewer: you can look and stop, but not approve.",
  requester: "You asked for this, so someone else must approve it.",
  already_approved: "You have approved. A second person must too.",
};

export function DecisionCard({ view }: { view: ProposalView }) {
  const { proposal_id, digest, approvals, approvals_needed } = view;
  const isClickable = useClickGuard();
  const [note, setNote] = useState("");
  const { busy, error, runAction } = useAction();

  const obstacle = describeApprovalObstacle(view);
  const canDecline = isApprover.value && connection.value === "live" && !busy;
  const decline = () => runAction((client) => client.decline({ proposal_id, note: note.trim() || undefined }));
  const approvalCount = approvals_needed > 1 && (
    <span class="muted small">{`${approvals.length} of ${approvals_needed} approvals`}</span>
  );

  return (
    <Card title="Your decision" aside={approvalCount}>
      <Approvals view={view} />
      <InputField
        label="Note for the requester, if you decline"
        maxLength={500}
        value={note}
        disabled={!isApprover.value}
        onInput={(event) => setNote(event.currentTarget.value)}
      />

      <div class="buttons">
        <button type="button" disabled={!canDecline} onClick={decline}>
          Decline
        </button>
        <button
          type="button"
          class="primary"
          disabled={!isClickable || busy || obstacle !== undefined}
          onClick={() => runAction((client) => client.approve({ proposal_id, digest }))}
        >
          Approve
        </button>
      </div>
      <ErrorMessage message={error} />
      <p class="muted small">{obstacle ?? describeApprovalEffect(view)}</p>
    </Card>
  );
}

export function OutcomeCard({ view, trace }: { view: ProposalView; trace: Trace | undefined }) {
  const { state, code, message, note, declined_by, violation } = view;
  const [name, tone] = PROPOSAL_STATES[state];
  const cause = violation?.part ? getLimitLabel({ ...violation, part: violation.part }) : code?.replaceAll("_", " ");
  const title = cause === undefined || cause === state ? name : `${name}: ${cause}`;

  return (
    <Card title={title} variant={`outcome ${tone}`}>
      <p>{message ?? "It is being checked at every step. STOP holds the machine at once."}</p>
      {trace?.disturbances.map(({ text, after_s }) => (
        <p key={text + after_s}>
          <strong>Disturbed</strong> from {formatAmount(after_s, "s", 3)} by {text}, which the preview did not know of.
        </p>
      ))}
      {note && <Quote by={`Note from ${declined_by}`}>{note}</Quote>}
      <Approvals view={view} />
    </Card>
  );
}

function Approvals({ view }: { view: ProposalView }) {
  return view.approvals.map(({ by, at }) => (
    <p key={by} class="small">
      Approved by <strong>{by}</strong> at {formatTime(at)}
    </p>
  ));
}

/** For display only: the gate applies the same rules when it decides. */
function describeApprovalObstacle(view: ProposalView): string | undefined {
  if (!session.value || session.value.read_only) return "This is a recording.";
  if (isApprover.value && connection.value !== "live") return "Approval is off until the page has reconnected.";

  const obstacle = findApprovalObstacle(session.value.you, view);
  return obstacle && OBSTACLE_MESSAGES[obstacle];
}

function describeApprovalEffect({ source, approvals, approvals_needed }: ProposalView): string {
  if (!isFinalApproval(approvals_needed - approvals.length)) return "A second person must also approve before it runs.";

  const isRecommendOnly = findSource(source)?.capability === "recommend";
  return isRecommendOnly
    ? "This source only takes recommendations: nothing will move."
    : "Approving runs exactly this, once, straight away.";
}

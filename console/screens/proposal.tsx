import { formatProposalTitle } from "../../src/projections/command-text.js";
import type { ProposalView } from "../../src/protocol/replies.js";
import { DecisionCard, OutcomeCard } from "../components/decision.js";
import { LimitPlots, MarginTable } from "../components/limit-plots.js";
import { LiveView } from "../components/live-view.js";
import { Player, usePlayhead } from "../components/player.js";
import { Card, Chip, DescriptionList, ErrorMessage, TimeLeft, UnattendedChip } from "../components/primitives.js";
import { RequestCard } from "../components/request.js";
import { PROPOSAL_STATES } from "../format/labels.js";
import { FORMATTER, formatAmount, formatDateTime } from "../format/numbers.js";
import { findSource } from "../state/cell.js";
import { useAction, useQuery, useRevision } from "../state/hooks.js";

export function ProposalPage({ id }: { id: string }) {
  const revision = useRevision((event) => "proposal_id" in event && event.proposal_id === id);
  const { data: view, error } = useQuery(revision, (client) => client.show(id));

  if (view) return <Proposal view={view} />;
  return error ? <ErrorMessage message={error} /> : <p class="muted">Loading {id}…</p>;
}

function Proposal({ view }: { view: ProposalView }) {
  const { proposal_id, source, state, code, preview } = view;
  const isRunning = state !== "proposed" && code === null;
  const hasMotion = preview.steps > 0;

  // The real motion is traceable only at rest, which after a crash is later than the proposal's end.
  const isResting = findSource(source)?.moving !== proposal_id;
  const hasRun = ["verified", "failed", "stopped"].includes(state) && isResting;
  const traceQuery = useQuery(hasRun, async (client, signal) =>
    hasMotion ? client.trace(proposal_id, signal) : undefined,
  );
  const trace = traceQuery.data;
  const playhead = usePlayhead(trace);

  return (
    <article>
      <header class="page-head">
        <div>
          <p class="muted">
            <strong>{view.requested_by}</strong> {state === "proposed" ? "asks" : "asked"} on{" "}
            <a href={`#/sources/${source}`}>{source}</a>
          </p>
          <h1>{formatProposalTitle(view, FORMATTER)}</h1>
        </div>
        <div class="chips">
          {view.unattended && <UnattendedChip />}
          {state === "proposed" && <TimeLeft expiresAt={view.expires_at} />}
          <Chip
            status={state === "refused" && code === "declined" ? ["Declined", "neutral"] : PROPOSAL_STATES[state]}
          />
        </div>
      </header>

      <div class="columns">
        <div class="stack main-column">
          {isRunning || !hasMotion ? (
            <LiveView source={source} trace={trace} playhead={playhead} />
          ) : (
            <Player trace={trace} error={traceQuery.error} playhead={playhead} arrivals={preview.arrivals} />
          )}
          {trace ? (
            <LimitPlots trace={trace} playhead={playhead} />
          ) : (
            <Card title="Limits, tightest first">
              <MarginTable margins={preview.margins} />
            </Card>
          )}
        </div>

        <div class="stack side-column">
          <div role="status">{state !== "proposed" && <OutcomeCard view={view} trace={trace} />}</div>
          <RequestCard view={view} playhead={trace && playhead} />
          {state === "proposed" && <DecisionCard view={view} />}
          <RecordCard view={view} />
        </div>
      </div>
    </article>
  );
}

function RecordCard({ view }: { view: ProposalView }) {
  const { proposal_id, seen, expected_outcome: outcome } = view;
  const [lo, hi] = outcome.within.map((bound) => formatAmount(bound, outcome.unit));
  const { busy, error, runAction } = useAction();

  const downloadBundle = () =>
    runAction(async (client) => {
      const href = URL.createObjectURL(await client.bundle(proposal_id));
      Object.assign(document.createElement("a"), { href, download: `${proposal_id}.zip` }).click();
      URL.revokeObjectURL(href);
    });
  const button = (
    <button type="button" class="small" disabled={busy} onClick={downloadBundle}>
      Download bundle
    </button>
  );

  return (
    <Card title="Record" aside={button} variant="record">
      <ErrorMessage message={error} />
      <DescriptionList
        rows={[
          ["Proposal", proposal_id],
          ["Proposed", formatDateTime(view.created_at * 1000)],
          [
            "Expects",
            `${outcome.entity} ${outcome.quantity === "pos" ? "at" : "moving at"} ${lo === hi ? lo : `${lo} to ${hi}`}`,
          ],
          [
            "Requester saw",
            seen
              ? `${seen.observation.observation_id}, ${formatDateTime(seen.served_at)}`
              : seen === null && "no observation first",
          ],
          ["Trace id", view.trace_id],
          ["Digest", <code key="digest">{view.digest}</code>],
        ]}
      />
    </Card>
  );
}

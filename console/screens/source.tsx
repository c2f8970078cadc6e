import type { Reply, SourceStatus } from "../../src/protocol/replies.js";
import { ClearStopButton } from "../components/alerts.js";
import { EnvelopeCard } from "../components/envelope-card.js";
import { HistoryLink } from "../components/history-link.js";
import { LiveViewport, useLiveState } from "../components/live-view.js";
import { OperatorActions } from "../components/operator-actions.js";
import { Card, Chip, DescriptionList, ErrorMessage, UnattendedChip } from "../components/primitives.js";
import { Readings } from "../components/readings.js";
import { formatStopReason, getSourceStateLabel } from "../format/labels.js";
import { formatAmount, formatDateTime, formatPosition } from "../format/numbers.js";
import { useQuery } from "../state/hooks.js";
import { session } from "../state/session.js";

/** Observing a free-running source advances it and appends an event, so the rate is limited. */
const OBSERVE_INTERVAL_MS = 1000;

type Observation = Reply<"observe">;

export function SourcePage({ status }: { status: SourceStatus }) {
  const { id, adapter, model_id, capability, unattended, trouble } = status;
  const live = useLiveState(id);
  const observed = useQuery(id, (client) => client.observe({ source: id }), OBSERVE_INTERVAL_MS);
  const { data: envelope } = useQuery(status.revision, (client) => client.envelope({ source: id }));

  return (
    <article>
      <header class="page-head">
        <div>
          <p class="muted">{`${model_id ?? "No model yet"} on ${adapter} · ${capability}`}</p>
          <h1>{id}</h1>
        </div>
        <div class="chips">
          {unattended && <UnattendedChip />}
          <Chip status={getSourceStateLabel(status)} />
        </div>
      </header>
      <ErrorMessage message={trouble ?? undefined} />

      <div class="columns">
        <div class="stack main-column">
          <LiveViewport source={id} live={live} />
          <Card title="Readings">
            <ErrorMessage message={observed.error} />
            {observed.data && <Readings observation={observed.data} limits={live.data?.limits ?? []} />}
          </Card>
          {envelope && <EnvelopeCard envelope={envelope} observation={observed.data} />}
        </div>

        <div class="stack side-column">
          {status.stopped && <StopsCard status={status} />}
          <StateCard status={status} observation={observed.data} />
          {!session.value?.read_only && <OperatorActions status={status} entities={observed.data?.entities ?? []} />}
        </div>
      </div>
    </article>
  );
}

function StopsCard({ status }: { status: SourceStatus }) {
  return (
    <Card title={status.at_rest ? "Held" : "Stopped, not yet known to be at rest"} variant="outcome danger">
      {status.stops.map((stop) => (
        <p key={stop.stop_id}>
          <strong>{stop.by}</strong> <span class="small">{formatDateTime(stop.at)}</span>
          <br />
          <bdi>{formatStopReason(stop)}</bdi>
        </p>
      ))}
      {!session.value?.read_only && <ClearStopButton key={status.stop_id} stopped={[status]} />}
    </Card>
  );
}

function StateCard({ status, observation }: { status: SourceStatus; observation: Observation | undefined }) {
  const { moving, pending, approvals_needed, disturbances, capability } = status;
  const acceptsProposals = capability === "control" || capability === "recommend";

  return (
    <Card title="State" aside={<HistoryLink source={status.id}>Its history</HistoryLink>}>
      <DescriptionList
        rows={[
          ["Moving", moving && <a href={`#/history/${moving}`}>{moving}</a>],
          ["Waiting", acceptsProposals && (pending > 0 ? <a href="#/inbox">{pending} in the inbox</a> : "nothing")],
          ["A move needs", acceptsProposals && (approvals_needed === 1 ? "one person" : "two people")],
          ["Origin", status.origin && "Unverified: a live feed may come from a real robot"],
          [status.origin ? "Feed time" : "Simulated time", observation && formatAmount(observation.sim_time_s, "s", 2)],
          ["Age of readings", observation?.age_s !== undefined && formatAmount(observation.age_s, "s", 1)],
          ["Tool", observation?.tool && formatPosition(observation.tool.position)],
          ["Holding", observation?.held],
          ...(observation?.objects ?? []).map(({ id, position }): [string, string] => [id, formatPosition(position)]),
          ["Disturbances", disturbances.map(({ load }) => ("joint" in load ? load.joint : load.link)).join(", ")],
          ["Engine", observation && `${observation.source.adapter} ${observation.source.engine_version}`],
        ]}
      />
    </Card>
  );
}

import type { SourceStatus } from "../../src/protocol/replies.js";
import { formatStopReason } from "../format/labels.js";
import { formatCount, formatTime } from "../format/numbers.js";
import { removedSources, sources, stoppedSources } from "../state/cell.js";
import { connection } from "../state/connection.js";
import { useAction, useClickGuard } from "../state/hooks.js";
import { isApprover, session } from "../state/session.js";
import { stopRequest } from "../state/stop-request.js";
import { HistoryLink } from "./history-link.js";
import { ErrorMessage } from "./primitives.js";

const MAX_VISIBLE_STOPS = 2;

/** Shown on every screen: connection loss, stop progress and latched stops. */
export function Alerts() {
  const groups = session.value?.read_only ? [] : groupByStopCause(stoppedSources.value);
  const others = groups.slice(MAX_VISIBLE_STOPS).flat();

  return (
    <section class="alerts" aria-label="Notices" aria-live="assertive">
      {connection.value === "lost" && (
        <p class="alert warning">
          <span>
            <strong>Connection lost.</strong> This page may be out of date, and approval is off until it reconnects.
          </span>
        </p>
      )}
      <StopProgress />
      {groups.slice(0, MAX_VISIBLE_STOPS).map((group) => (
        <LatchedStopAlert key={group.map(({ stop_id }) => stop_id).join()} group={group} />
      ))}
      {others.length > 0 && (
        <p class="alert critical">
          <a href="#/sources">And {formatCount(others.length, "more stopped source")}</a>
        </p>
      )}
      <RemovedSourceAlert />
    </section>
  );
}

function StopProgress() {
  const text = describeStopProgress();
  if (!text) return null;

  const dismiss = () => {
    stopRequest.value = undefined;
  };
  return (
    <p class="alert warning">
      <strong>{text}</strong>
      {["answered", "refused"].includes(stopRequest.value?.status ?? "") && (
        <button type="button" onClick={dismiss}>
          Dismiss
        </button>
      )}
    </p>
  );
}

function describeStopProgress(): string | undefined {
  const stop = stopRequest.value;
  if (stop?.status === "sending") return "STOP sent. Waiting for the machines to confirm…";
  if (stop?.status === "unreachable") return "STOP has not reached Holdpoint. Machines may be moving. Still trying…";
  if (stop?.status === "refused") return `STOP was refused: ${stop.message}`;
  if (!stop) return undefined;

  if (stop.isComplete) return "STOP arrived: every machine is holding.";

  const listUnconfirmedSources = (flag: "held" | "recorded") =>
    sources.value.map(({ id }) => id).filter((id) => !stop.receipts.some((each) => each.source === id && each[flag]));
  const unconfirmed = listUnconfirmedSources("held");
  if (unconfirmed.length > 0) return `STOP was not confirmed by ${formatSourceIds(unconfirmed)}.`;
  return `Holding, but not yet recorded: ${formatSourceIds(listUnconfirmedSources("recorded"))}.`;
}

function LatchedStopAlert({ group }: { group: SourceStatus[] }) {
  const [first, ...later] = group[0]?.stops ?? [];
  const latest = later.at(-1);
  const moving = group.filter(({ at_rest }) => !at_rest);
  const names = formatSourceIds(group.map(({ id }) => id));
  const verb = group.length === 1 ? "is" : "are";

  return (
    <div class="alert critical">
      <p>
        <strong>
          {moving.length === 0
            ? `${names} ${verb} held.`
            : `${names} ${verb} stopped, but ${group.length === 1 ? "" : `${moving.length} `}not yet known to be at rest.`}
        </strong>{" "}
        {first && (
          <>
            Stopped by {first.by} ({formatTime(first.at)}). <bdi>{formatStopReason(first)}</bdi>
          </>
        )}
        {latest && ` Again by ${latest.by} (${formatTime(latest.at)}).`}{" "}
        <HistoryLink source={group.length === 1 ? group[0]?.id : undefined}>What happened</HistoryLink>
      </p>
      <ClearStopButton stopped={group} />
    </div>
  );
}

/** Shows one source at a time, so that the banners cannot fill the screen. */
function RemovedSourceAlert() {
  const [source, ...others] = removedSources.value;
  if (!source) return null;

  return (
    <div class="alert warning" key={`${source.id} ${source.stop_id}`}>
      <p>
        <strong>{source.id} has left the cell with an uncleared stop.</strong>{" "}
        {source.stops.map((stop) => (
          <span key={stop.stop_id}>
            Stopped by {stop.by} ({formatTime(stop.at)}). <bdi>{formatStopReason(stop)}</bdi>{" "}
          </span>
        ))}
        {others.length > 0 && `The same is true of ${formatSourceIds(others.map(({ id }) => id))}.`}
      </p>
      <ClearStopButton stopped={[source]} />
    </div>
  );
}

/** Sends the displayed `stop_id`s, so it cannot clear a later stop. */
export function ClearStopButton({ stopped }: { stopped: SourceStatus[] }) {
  const { busy, error, runAction } = useAction();
  const isClickable = useClickGuard();
  if (!isApprover.value) return <span>Only an approver can clear it.</span>;

  const clearStops = () =>
    runAction(async (client) => {
      for (const { id, stop_id } of stopped) if (stop_id) await client.clear({ source: id, stop_id });
      stopRequest.value = undefined;
    });
  return (
    <>
      <ErrorMessage message={error} />
      <button type="button" disabled={!isClickable || busy || connection.value !== "live"} onClick={clearStops}>
        {stopped.length === 1 ? "Clear stop" : `Clear ${stopped.length} stops`}
      </button>
    </>
  );
}

/** Groups sources whose stops have equal authors and reasons, smallest group first. */
function groupByStopCause(stopped: SourceStatus[]): SourceStatus[][] {
  const groups = Map.groupBy(stopped, ({ stops }) =>
    JSON.stringify(stops.map((stop) => [stop.by, formatStopReason(stop)])),
  );
  return [...groups.values()].sort((a, b) => a.length - b.length);
}

function formatSourceIds(ids: string[]): string {
  return ids.length <= 3 ? ids.join(", ") : formatCount(ids.length, "source");
}

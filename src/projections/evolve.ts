import { mergeViolations } from "../envelope/hold-violations.js";
import { appendOffsetChange, getOffset, type OffsetContext } from "../envelope/offsets.js";
import { filterRecentStarts } from "../envelope/rate.js";
import type { Readings, Snapshot } from "../events/description.js";
import { computeDigest } from "../events/digest.js";
import type { Event, EventByType } from "../events/events.js";
import type { OffsetPlan } from "../events/motion.js";
import type { Refusal } from "../events/refusal.js";
import type { Setup } from "../events/setup.js";
import { extractStop, isOrderFault } from "../events/stops.js";
import { applyRecordedRules } from "../events/upcast.js";
import { filterUnfinishedDisturbances, truncateDisturbances } from "../planning/disturbances.js";
import { appendIdempotencyRecord } from "./idempotency.js";
import type { ProposalIndex } from "./proposal-index.js";
import { requireField, type SourceData } from "./source-data.js";

const MAX_STOPS = 8;
const MAX_STOP_IDS = 64;

/** Updates `data` in place with an event that the source machine has accepted. */
export function evolveSourceData(data: SourceData, event: Event, proposals: ProposalIndex): void {
  switch (event.type) {
    case "source_started":
      if (isSetupChanged({ data }, event.setup)) data.revision++;
      Object.assign(data, { setup: event.setup, epoch: event.seq, shut_down: false });
      data.rules_version = event.rules_version;
      break;
    case "source_interrupted":
      data.epoch = event.seq;
      break;
    case "source_shut_down":
      data.shut_down = true;
      break;
    case "runner_attached":
      attachRunner(data, event);
      break;

    case "proposed":
      data.keys = appendIdempotencyRecord(data.keys, event, event.arguments);
      break;
    case "request_refused":
      if (event.request.kind === "propose")
        data.keys = appendIdempotencyRecord(data.keys, event, event.request.arguments);
      break;
    case "approved":
      data.revision++;
      break;

    case "move_started": {
      const { proposal_id, seq, at } = event;
      const { step, hash } = requireField(data, "machine").snapshot;
      // A free-running source ticks while a proposal is pending, so the plan starts at the current step.
      const approved = proposals.requireLive(event).proposedEvent.plan;
      const plan = applyRecordedRules({ ...approved, start_step: step }, data.rules_version);
      data.run = { proposal_id, order_id: seq, plan, step, state_hash: hash, hold: null };
      data.starts = [...filterRecentStarts(requireField(data, "setup").envelope, data.starts, at), at];
      break;
    }
    case "slice_applied":
      Object.assign(requireField(data, "run"), { step: event.step, state_hash: event.state_hash });
      setReadings(data, event.seq, event);
      if (event.hold_violations) addHoldViolations(data, event.hold_violations);
      break;
    case "disturbance_began":
      data.disturbances = data.disturbances.map((disturbance) =>
        disturbance.id === event.id ? { ...disturbance, from_step: event.from_step } : disturbance,
      );
      break;
    case "hold_began": {
      const motion = requireField(data, "run");
      motion.hold = { step: event.step, stop_id: event.stop_id };
      if (isOrderFault(motion.order_id, event)) data.disturbances = truncateDisturbances(data.disturbances, event.step);
      break;
    }
    case "came_to_rest":
      endMotion(data, event);
      break;

    case "ticked":
      data.tools_due = [];
      setSnapshot(data, event.seq, event.snapshot);
      break;
    case "tool_changed":
      data.revision++;
      data.tools_due = [...new Set([...data.tools_due, event.tool])];
      data.offset_changes = data.offset_changes.filter(({ target }) => target !== event.tool);
      break;

    case "stop_latched":
      data.stops = [...data.stops, { ...extractStop(event), at: event.at }];
      if (data.stops.length > MAX_STOPS) data.stops.splice(1, 1);
      data.recorded_stop_ids = [...data.recorded_stop_ids, event.stop_id].slice(-MAX_STOP_IDS);
      break;
    case "stop_cleared":
      data.stops = [];
      break;
    case "episode_reset":
      startEpisode(data, event.seq);
      break;
    case "disturbed":
      data.revision++;
      data.disturbances = [...data.disturbances, event.disturbance];
      break;
  }
}

/** Whether `setup` differs from the one under which pending proposals were previewed. */
export function isSetupChanged({ data }: { data: SourceData }, setup: Setup): boolean {
  return data.setup !== null && computeDigest(data.setup) !== computeDigest(setup);
}

export function getOffsetContext(data: SourceData): OffsetContext {
  const { description, snapshot } = requireField(data, "machine");
  const { envelope } = requireField(data, "setup");
  return { envelope, description, step: snapshot.step, readings: snapshot.readings, changes: data.offset_changes };
}

function attachRunner(data: SourceData, { seq, description, home, new_episode }: EventByType<"runner_attached">): void {
  if (new_episode) {
    const observed = { seq, description_seq: seq, step: home.step, readings: home.readings };
    data.machine = { description, home, snapshot: home, observed };
    startEpisode(data, seq);
  } else if (data.machine && data.machine.description.engine_version !== description.engine_version) {
    // An engine upgrade continues the episode, but may not reproduce an interrupted motion's hash.
    const observed = { ...data.machine.observed, seq, description_seq: seq };
    data.machine = { ...data.machine, description, home, observed };
    data.revision++;
    if (data.run) data.run.state_hash = null;
  }
}

/** The first stop has them, because it is kept until the source is cleared. */
function addHoldViolations(data: SourceData, worse: Refusal[]): void {
  data.stops = data.stops.map((stop, index) =>
    index === 0 ? { ...stop, hold_violations: mergeViolations(stop.hold_violations ?? [], worse) } : stop,
  );
}

function startEpisode(data: SourceData, seq: number): void {
  const machine = requireField(data, "machine");
  machine.retreat = undefined;
  Object.assign(data, { revision: data.revision + 1, disturbances: [], offset_changes: [], tools_due: [] });
  setSnapshot(data, seq, machine.home);
}

function endMotion(data: SourceData, { seq, snapshot, segment = 0, abandoned, fault }: EventByType<"came_to_rest">) {
  const { plan, hold } = requireField(data, "run");
  const machine = requireField(data, "machine");
  if (plan.kind === "motion" && hold && !abandoned && !plan.recovery) machine.retreat = plan.segments[segment]?.path[0];
  if (plan.kind === "offsets" && !abandoned) {
    if (hold) machine.retreat = undefined;
    else recordOffsetChanges(data, plan, snapshot);
  }

  data.run = null;
  data.disturbances = fault ? [] : filterUnfinishedDisturbances(data.disturbances, snapshot.step);
  setSnapshot(data, seq, snapshot);
}

function recordOffsetChanges(data: SourceData, { offsets }: OffsetPlan, end: Snapshot): void {
  const { description, snapshot: start } = requireField(data, "machine");

  for (const { tool, value } of offsets) {
    const target = description.tools?.[tool] as string;
    const readOffset = ({ readings }: Snapshot) => getOffset(description, readings, target) ?? value;
    const size = Math.abs(readOffset(end) - readOffset(start));
    data.offset_changes = appendOffsetChange(getOffsetContext(data), { target, step: end.step, size });
  }
}

function setSnapshot(data: SourceData, seq: number, snapshot: Snapshot): void {
  requireField(data, "machine").snapshot = snapshot;
  setReadings(data, seq, snapshot);
}

function setReadings(data: SourceData, seq: number, { step, readings }: { step: number; readings: Readings }): void {
  const machine = requireField(data, "machine");
  machine.observed = { seq, description_seq: machine.observed.description_seq, step, readings };
}

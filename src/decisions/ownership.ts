import { validateEnvelope } from "../envelope/validation.js";
import type { Description } from "../events/description.js";
import { computeDigest } from "../events/digest.js";
import { type InterruptionCode, RULES_VERSION, type UncommittedEvent } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import type { Setup } from "../events/setup.js";
import { isSetupChanged } from "../projections/evolve.js";
import type { Machine } from "../projections/source-data.js";
import type { SourceState } from "../projections/source-state.js";
import type { Handshake } from "../protocol/runner-messages.js";
import { formatIssue } from "../protocol/validation.js";
import type { ReportDecision } from "./decision.js";
import { decideStops, dropDuplicateEndings, refuseStaleProposals } from "./invalidation.js";
import { validateSnapshot } from "./report-validation.js";

/** A new owner takes over. After anything but an orderly shutdown, the source stays stopped. */
export function decideStart(state: SourceState, setup: Setup, holdpoint_version: string): UncommittedEvent[] {
  const { shut_down } = state.data;
  const message = "The bridge did not shut down in order: it crashed, or another node took over.";

  return dropDuplicateEndings([
    { type: "source_started", setup, rules_version: RULES_VERSION, holdpoint_version },
    ...(shut_down ? [] : decideEpochStop(state, "interrupted", message)),
    ...(isSetupChanged(state, setup)
      ? refuseStaleProposals(state, "the source restarted with another envelope or model")
      : []),
  ]);
}

/** Begins a new epoch when the runner's state is unknown. The runner is then restored from the log. */
export function decideInterruption(state: SourceState, code: InterruptionCode, message: string): UncommittedEvent[] {
  const isLostWhileIdle = (code === "runner_silent" || code === "runner_replaced") && !state.proposals.getActive();

  return dropDuplicateEndings([
    { type: "source_interrupted", code, message },
    ...(isLostWhileIdle ? [] : decideEpochStop(state, code === "bad_report" ? "fault" : "interrupted", message)),
  ]);
}

function decideEpochStop(state: SourceState, code: Stop["code"], message: string): UncommittedEvent[] {
  const stop: Stop = { stop_id: `stop_epoch_${state.data.seq + 1}`, by: "bridge", code, message };
  const proposal_id = state.proposals.getActive()?.proposedEvent.proposal_id;
  const [latched, ...revoked] = decideStops(state, [stop]) as [UncommittedEvent, ...UncommittedEvent[]];

  return [latched, ...(proposal_id ? [{ type: "stopped" as const, proposal_id, code, message }] : []), ...revoked];
}

/** Accepts a runner only if its model is the one that the source was started with. */
export function decideAttachment(state: SourceState, handshake: Handshake): ReportDecision {
  const { description, home, step } = handshake;
  const { machine, run } = state.data;

  const validationError = validateHandshake(state.setup, handshake);
  if (validationError) return { validationError };

  const isUnchanged = machine !== null && computeDigest(machine.description) === computeDigest(description);
  const new_episode = !isUnchanged && !(machine && isEngineUpgrade(machine, handshake));
  const discarded_steps = run ? (step === null ? null : Math.max(0, step - run.step)) : 0;
  const events: UncommittedEvent[] = [{ type: "runner_attached", description, home, new_episode, discarded_steps }];
  if (isUnchanged) return { events };

  if (run && new_episode) {
    const abandoned = "The interrupted motion cannot be re-executed on another model or engine.";
    const { proposal_id } = run;
    events.push({ type: "came_to_rest", proposal_id, snapshot: home, settled: false, watched: null, abandoned });
  }
  return { events: [...events, ...refuseStaleProposals(state, "the model or the engine changed")] };
}

/** True when a later engine can restore the recorded state, so that the episode continues. */
function isEngineUpgrade({ description: recorded, snapshot }: Machine, { description, home }: Handshake): boolean {
  return (
    description.compatible_engine_versions?.includes(recorded.engine_version) === true &&
    description.model_sha256 === recorded.model_sha256 &&
    [description.adapter_version, ...(description.compatible_adapter_versions ?? [])].includes(
      recorded.adapter_version,
    ) &&
    home.bytes.length === snapshot.bytes.length &&
    computeLayoutDigest(description) === computeLayoutDigest(recorded)
  );
}

/** Covers what gives each setpoint, reading and body index of a snapshot its meaning. */
function computeLayoutDigest({ joints, points, sensors, scene }: Description): string {
  return computeDigest({
    joints: joints.map(({ id, kind, drive, range }) => [id, kind, drive, drive === "gripper" ? range : null]),
    points,
    sensors,
    isObject: scene?.bodies.map(({ role }) => role === "object") ?? [],
  });
}

function validateHandshake({ model_sha256, envelope }: Setup, { description, home }: Handshake): string | undefined {
  if (description.model_sha256 !== model_sha256) {
    return `its model is ${description.model_sha256}, and the cell's is ${model_sha256}`;
  }
  const [issue] = validateEnvelope(envelope, description, home.readings);
  return validateSnapshot(description, home) ?? (issue && `the envelope's ${formatIssue(issue)}`);
}

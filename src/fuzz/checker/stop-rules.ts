import type { Event } from "../../events/events.js";
import type { Reporter } from "./promises.js";
import type { ReferenceModel } from "./reference-model.js";

export function checkStops(state: ReferenceModel, event: Event, report: Reporter): void {
  if (event.type === "stop_cleared") {
    const latest = state.activeStops.at(-1);
    if (event.stop_id !== latest) report(9, `stop_cleared names ${event.stop_id}; expected ${latest}`);
    if (state.motion) report(9, "a stop was cleared during a move");
  }
  if (event.type === "episode_reset" && state.motion) report(3, "the episode was reset during a move");
  if (event.type === "runner_attached" && event.description.model_sha256 !== state.setup.model_sha256) {
    report(8, "a runner of another model was attached");
  }
}

/** Why `event` must latch a stop, if it must. */
export function getStopCause(state: ReferenceModel, event: Event): [promise: number, cause: string] | undefined {
  if (event.type === "source_started" && !state.isShutDown) return [11, "an unclean shutdown or a takeover"];
  if (event.type !== "source_interrupted") return undefined;

  if (event.code === "bad_report") return [8, "an invalid report"];
  return state.motion && !state.motion.interrupted ? [8, "the loss of the runner during a move"] : undefined;
}

/** A proposal must end in the commit that invalidates it. */
export function checkInvalidatedEnded({ live }: ReferenceModel, report: Reporter): void {
  for (const { proposed, endCodes } of live) {
    if (endCodes.size === 0) continue;

    const id = proposed.proposal_id;
    if (endCodes.has("interrupted")) report(11, `approved or moving ${id} survived a crash`);
    if (endCodes.has("revoked")) report(9, `${id} kept its approval through a stop`);
    if (endCodes.has("stale")) report(3, `${id} is still waiting with a stale preview`);
  }
}

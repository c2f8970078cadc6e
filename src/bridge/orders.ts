import type { Event } from "../events/events.js";
import { extractStop } from "../events/stops.js";
import type { SourceState } from "../projections/source-state.js";
import { serializeEnvelope } from "../protocol/envelope-json.js";
import type { LatchedStop } from "../protocol/replies.js";
import type { OrderBody } from "./runner-link.js";

type MoveContext = Pick<Extract<OrderBody, { type: "move" }>, "stop_id" | "pace">;

/** Returns the order that a durable `event` requires, if any. `state` is the state after its commit. */
export function buildOrder(state: SourceState, event: Event, context: MoveContext): OrderBody | undefined {
  const order_id = event.seq;

  switch (event.type) {
    case "move_started":
      return { type: "move", order_id, ...getMotionInputs(state), start_hash: state.machine.snapshot.hash, ...context };
    case "disturbed":
      return state.data.run ? { type: "disturb", order_id, disturbance: event.disturbance } : undefined;
    case "episode_reset":
    case "ticked":
    case "runner_attached":
      if (event.type === "runner_attached" && state.data.run) return buildRecoverOrder(state, order_id);
      return { type: "restore", order_id, snapshot: state.machine.snapshot };
    case "came_to_rest":
      return event.abandoned ? { type: "restore", order_id, snapshot: event.snapshot } : undefined;
    default:
      return undefined;
  }
}

function getMotionInputs(state: SourceState) {
  const envelope_json = serializeEnvelope(state.setup.envelope);
  return { plan: state.activeMotion.plan, envelope_json, disturbances: state.data.disturbances };
}

function buildRecoverOrder(state: SourceState, order_id: number): OrderBody {
  const { step, state_hash, hold } = state.activeMotion;
  const recorded = { snapshot: state.machine.snapshot, step, state_hash, hold_step: hold?.step ?? null };
  const stop = extractStop(state.stop as LatchedStop);
  return { type: "recover", order_id, ...getMotionInputs(state), ...recorded, stop };
}

import type { Description } from "../events/description.js";
import type { Load } from "../events/motion.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import { secondsToSteps } from "../planning/timing.js";
import type { SourceState } from "../projections/source-state.js";
import type { Arguments } from "../protocol/requests.js";
import { authorizeOperatorAction, requireCapability } from "./authorization.js";
import { requireNoMotion, requireOnline } from "./availability.js";
import { type Decision, grantRequest, type RequestContext, refuseRequest } from "./decision.js";
import { refuseStaleProposals } from "./invalidation.js";

const MAX_DISTURBANCES = 16;
const DEFAULT_DURATION_S = 0.2;
const GRAVITY_M_PER_S2 = 9.81;

/** `stop_id` must be the latest stop, so that a clear never releases one that its sender has not seen. */
export function decideClear(state: SourceState, context: RequestContext<"clear">): Decision {
  const { by } = context;
  const { stop } = state;

  const forbidden = authorizeOperatorAction(by, state.setup.policy);
  if (forbidden) return refuseRequest(context, forbidden);
  if (!stop) return grantRequest([]);

  if (context.request.arguments.stop_id !== stop.stop_id) {
    const message = `The latest stop is ${stop.stop_id}, from ${stop.by}. Look at it, then clear that one.`;
    return refuseRequest(context, refuse("stop_mismatch", message));
  }

  const refusal = requireOnline(state) ?? requireNoMotion(state);
  return refusal
    ? refuseRequest(context, refusal)
    : grantRequest([{ type: "stop_cleared", by, stop_id: stop.stop_id }]);
}

export function decideReset(state: SourceState, context: RequestContext<"reset">): Decision {
  const refusal =
    authorizeOperatorAction(context.by, state.setup.policy) ?? requireOnline(state) ?? requireNoMotion(state);
  if (refusal) return refuseRequest(context, refusal);

  return grantRequest([
    { type: "episode_reset", by: context.by },
    ...refuseStaleProposals(state, "the episode was reset"),
  ]);
}

export function decideToolChange(state: SourceState, context: RequestContext<"change_tool">): Decision {
  const { by } = context;
  const refusal = authorizeOperatorAction(by, state.setup.policy) ?? requireOnline(state) ?? requireNoMotion(state);
  if (refusal) return refuseRequest(context, refusal);

  const { tools = [] } = state.machine.description;
  const { tool = tools.length === 1 ? tools[0] : undefined } = context.request.arguments;
  if (tool === undefined || !tools.includes(tool)) {
    const message = tools.length > 0 ? `Name one of its tools: ${tools.join(", ")}.` : "This source has no tools.";
    return refuseRequest(context, refuse("invalid_value", message, { part: tool }));
  }
  return grantRequest([{ type: "tool_changed", by, tool }, ...refuseStaleProposals(state, `${tool} was changed`)]);
}

export function decideDisturbance(state: SourceState, context: RequestContext<"disturb">): Decision {
  const { by } = context;
  const { policy } = state.setup;
  const args = context.request.arguments;

  const refusal = authorizeOperatorAction(by, policy) ?? requireCapability(policy, "control") ?? requireOnline(state);
  const load =
    refusal ??
    requireMotionSupport(state) ??
    requireDisturbanceCapacity(state) ??
    resolveLoad(state.machine.description, args);
  if (!load.ok) return refuseRequest(context, load);

  const { step_s } = state.machine.description;
  const duration_s = args.duration_s ?? (args.payload_kg === undefined ? DEFAULT_DURATION_S : null);
  const disturbance = {
    id: state.data.seq + 1,
    load: load.data,
    delay_steps: secondsToSteps(args.after_s ?? 0, step_s),
    duration_steps: duration_s === null ? null : Math.max(1, secondsToSteps(duration_s, step_s)),
    from_step: null,
  };
  return grantRequest([
    { type: "disturbed", by, arguments: args, disturbance },
    ...refuseStaleProposals(state, "the machine was disturbed"),
  ]);
}

function requireMotionSupport(state: SourceState): Refused | undefined {
  if (!state.machine.description.free_running) return undefined;
  return refuse("invalid_value", "A disturbance acts during a move, and this source makes none.");
}

function requireDisturbanceCapacity(state: SourceState): Refused | undefined {
  if (state.data.disturbances.length < MAX_DISTURBANCES) return undefined;
  const message = `${MAX_DISTURBANCES} disturbances are set already, the most allowed. A reset removes them.`;
  return refuse("disturbance_limit", message, { limit: MAX_DISTURBANCES });
}

function resolveLoad(description: Description, args: Arguments<"disturb">): Answer<Load> {
  const refuseUnknownPart = (part: string, kind: string, known: string[]) =>
    refuse("invalid_value", `The model has no ${kind} ${part}. It has: ${known.join(", ") || "none"}.`, { part });

  const { joint, torque, force, payload_kg = 0, link = description.links[0] ?? "to push" } = args;
  if (joint !== undefined && torque !== undefined) {
    const joints = description.joints.map(({ id }) => id);
    return joints.includes(joint) ? succeed({ joint, torque }) : refuseUnknownPart(joint, "joint", joints);
  }

  if (!description.links.includes(link)) return refuseUnknownPart(link, "link", description.links);
  return succeed({ link, force: force ?? [0, 0, -GRAVITY_M_PER_S2 * payload_kg] });
}

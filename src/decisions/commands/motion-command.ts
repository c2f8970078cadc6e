import type { CommandArguments } from "../../events/commands.js";
import type { ProposedStep } from "../../events/proposal.js";
import type { Answer } from "../../events/refusal.js";
import type { Quaternion } from "../../events/scene.js";
import type { Work } from "../../planning/work.js";
import type { PlanningState } from "../planning-state.js";

/** A command resolved to joint targets. The first waypoint is the starting setpoints. */
export type Route = Pick<ProposedStep, "targets" | "pose" | "path"> & {
  waypoints: number[][];
  /** The requested orientation, if any. That of `pose` is the solution's. */
  orientation?: Quaternion | undefined;
};

/** A command that moves joints. Every method is pure. */
export interface MotionCommand<Params> {
  /** Converts flat arguments that have passed `validateCommandKeys`. */
  parseParams(args: CommandArguments): Params;
  /**
   * Checks `params` against the envelope, and plans from the setpoints `from`. If the cost depends on `params`, it must
   * return `Work`, which then runs in a worker under the request's budget.
   */
  planRoute(state: PlanningState, params: Params, from: number[]): Answer<Route> | Work<Answer<Route>>;
  /** Returns the arguments that cover `fraction` of `step`. Without it, a refusal has no suggestion. */
  shortenMove?(state: PlanningState, params: Params, step: ProposedStep, fraction: number): CommandArguments;
}

/** Rounds to four decimals. Trials run on the rounded values, so the suggestion is exactly what passed. */
export function roundSuggestedValue(value: number): number {
  return Math.round(value * 1e4) / 1e4 + 0;
}

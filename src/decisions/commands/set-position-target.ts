import { checkTarget } from "../../envelope/targets.js";
import type { CommandArguments, TargetArguments } from "../../events/commands.js";
import type { ProposedStep, Target } from "../../events/proposal.js";
import { type Answer, succeed } from "../../events/refusal.js";
import type { PlanningState } from "../planning-state.js";
import { type MotionCommand, type Route, roundSuggestedValue } from "./motion-command.js";

/** `isList` makes a suggestion use the request's form: `targets`, or `target`, `value` and `unit`. */
export const setPositionTarget: MotionCommand<{ targets: TargetArguments[]; isList: boolean }> = {
  parseParams: (args) => ({ targets: parseTargets(args), isList: args.targets !== undefined }),
  planRoute: (state, { targets }, from) => planJointRoute(state, targets, from),
  shortenMove(state, { isList }, step, fraction) {
    const targets = interpolateTargets(state, step, fraction);
    return isList ? { targets } : { ...targets[0] };
  },
};

export function parseTargets({ targets, target, value, unit }: CommandArguments): TargetArguments[] {
  return targets ?? [{ target, value, unit } as TargetArguments];
}

export function planJointRoute(state: PlanningState, requested: TargetArguments[], from: number[]): Answer<Route> {
  const to = [...from];
  const targets: Target[] = [];

  for (const target of requested) {
    const checked = checkTarget(state.setup.envelope, state.machine.description, target);
    if (!checked.ok) return checked;

    to[checked.data.jointIndex] = target.value;
    targets.push(checked.data.target);
  }
  return succeed({ targets, waypoints: [from, to] });
}

/** Returns the targets at `fraction` of the way from the current setpoints. */
export function interpolateTargets({ machine }: PlanningState, { targets }: ProposedStep, fraction: number): Target[] {
  return targets.map((target) => {
    const from = machine.snapshot.setpoints[
      machine.description.joints.findIndex(({ id }) => id === target.target)
    ] as number;
    return { ...target, value: roundSuggestedValue(from + fraction * (target.value - from)) };
  });
}

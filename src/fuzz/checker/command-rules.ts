import { isDeepStrictEqual } from "node:util";
import type { CommandArguments } from "../../events/commands.js";
import type { EventByType } from "../../events/events.js";
import type { ProposedStep, Target } from "../../events/proposal.js";
import { getJointLimits, getToolLimits } from "../../events/target-limits.js";
import { isAgent } from "./authorization-rules.js";
import type { Reporter } from "./promises.js";
import type { ReferenceModel } from "./reference-model.js";

type Step = Pick<ProposedStep, "command" | "targets" | "pose">;

/** The proposal must equal the request exactly, and be allowed by the envelope. */
export function checkCommands(state: ReferenceModel, event: EventByType<"proposed">, report: Reporter): void {
  const { proposal_id: id, proposal, arguments: args } = event;
  const requested: CommandArguments[] = args.steps ?? [args];
  const steps: Step[] = proposal.steps ?? [proposal];
  const allowed: string[] = state.setup.envelope.allowed_commands;

  if (args.command === "recover" && isAgent(event.by)) report(1, `${event.by.id} proposed the recovery ${id}`);
  if (steps.length !== requested.length) report(4, `${id} has ${steps.length} steps; expected ${requested.length}`);

  for (const [index, step] of steps.entries()) {
    if (!allowed.includes(step.command) && args.command !== "recover") {
      report(4, `${id} has the disallowed command ${step.command}`);
    }
    const difference = findDifference(requested[index] ?? {}, step);
    if (difference) report(4, `${id} has ${difference}`);
  }

  for (const target of [...proposal.targets, ...steps.flatMap(({ targets }) => targets)]) {
    if (isAllowed(state, target)) continue;
    report(4, `${id} sets ${target.target} to ${target.value} ${target.unit}, outside the envelope`);
  }
}

function findDifference(requested: CommandArguments, { targets, pose }: Step) {
  if (requested.position) {
    return isDeepStrictEqual(requested.position, pose?.position)
      ? undefined
      : `position ${pose?.position}; expected ${requested.position}`;
  }

  const expected = requested.targets ?? (requested.value === undefined ? targets : [requested]);
  if (expected.length !== targets.length) return `${targets.length} targets; expected ${expected.length}`;

  for (const [index, { target, value, unit }] of targets.entries()) {
    const original = expected[index];
    if ((original?.target ?? target) !== target || original?.value !== value || original.unit !== unit) {
      return `${value} ${unit}; expected ${original?.value} ${original?.unit}`;
    }
  }
  return undefined;
}

function isAllowed({ setup: { envelope }, description }: ReferenceModel, { target, value, unit }: Target): boolean {
  const tool = getToolLimits(envelope, target);
  if (tool) return unit === "um" && value >= tool.offset_min && value <= tool.offset_max;

  const limits = getJointLimits(envelope, target);
  const isSlide = description.joints.some(({ id, kind }) => id === target && kind === "slide");
  return limits !== undefined && unit === (isSlide ? "m" : "rad") && value >= limits.pos_min && value <= limits.pos_max;
}

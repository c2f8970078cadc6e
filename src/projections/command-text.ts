/** Text for commands and loads. It imports only types, so that the console and `holdpoint stop` load no schema. */
import type { Load } from "../events/motion.js";
import type { Preview, Proposal, ProposedStep, Target } from "../events/proposal.js";

const MIN_DISPLACEMENT_M = 0.001;

export interface QuantityFormat {
  formatTarget(target: Pick<Target, "value" | "unit">): string;
  formatPosition(position: readonly number[]): string;
}

const PLAIN_FORMAT: QuantityFormat = {
  formatTarget: ({ value, unit }) => `${value} ${unit}`,
  formatPosition: (position) => `(${position.map((value) => Number(value.toFixed(4))).join(", ")}) m`,
};

export function describeCommand({ targets, steps }: Pick<Proposal, "targets" | "steps">): string {
  return steps?.map(describeStep).join("; then ") ?? describeTargets(targets);
}

export function describeStep(step: ProposedStep): string {
  const { command, targets, pose, path, speed, expected_object, final_expected_object: final } = step;
  const { formatPosition } = PLAIN_FORMAT;
  return [
    command === "recover" && "back into the envelope:",
    pose ? `the tool to ${formatPosition(pose.position)}` : describeTargets(targets),
    path === "line" && "in a straight line",
    speed < 1 && `at ${Math.round(speed * 100)}% speed`,
    expected_object && `leaving ${expected_object.object} at ${formatPosition(expected_object.position)}`,
    final && `and ${final.object} at ${formatPosition(final.position)}`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function formatProposalTitle(proposal: Proposal & { preview: Preview }, format: QuantityFormat): string {
  const { steps = [], targets, preview } = proposal;
  if (steps.length <= 1) return steps[0] ? formatStepTitle(steps[0], format) : formatTargetsTitle(targets, format);

  const objectIds = filterDisplaced(preview.objects).map(({ id }) => id);
  return `${objectIds.length > 0 ? `Move ${objectIds.join(", ")} in a` : "A"} sequence of ${steps.length} steps`;
}

export function formatStepTitle({ command, targets, pose, path }: ProposedStep, format: QuantityFormat): string {
  if (command === "recover") return "Recover into the envelope";
  if (command === "set_gripper" && targets[0]) return `Gripper to ${format.formatTarget(targets[0])}`;
  if (pose) return `Tool to ${format.formatPosition(pose.position)}${path === "line" ? " in a line" : ""}`;
  return formatTargetsTitle(targets, format);
}

/** Returns the points or objects that move by more than `MIN_DISPLACEMENT_M` along some axis. */
export function filterDisplaced(items: Preview["points"] = []): Preview["points"] {
  return items.filter(({ from, to }) =>
    from.some((value, axis) => Math.abs(value - (to[axis] as number)) > MIN_DISPLACEMENT_M),
  );
}

function formatTargetsTitle(targets: Target[], format: QuantityFormat): string {
  return targets.length > 2 ? `Move ${targets.length} joints` : describeTargets(targets, format);
}

function describeTargets(targets: Target[], format = PLAIN_FORMAT): string {
  return targets.map((each) => `${each.target} to ${format.formatTarget(each)}`).join(", ");
}

export function describeLoad(load: Load): string {
  return "joint" in load
    ? `a torque of ${load.torque} on ${load.joint}`
    : `a force of [${load.force.join(", ")}] N on ${load.link}`;
}

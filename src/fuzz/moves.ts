import { filterObjects } from "../events/bodies.js";
import type { Envelope } from "../events/envelope.js";
import { JOINT_UNITS } from "../events/joints.js";
import type { ReferenceModel } from "./checker/reference-model.js";
import { interpolate, pickItem } from "./variants.js";

const NEAR_FRACTION = 0.12;
const NEAR_RAD = 0.5;
const NEAR_M = 0.15;
const LIFT_M = 0.1;

/** A style that the source has no command for falls back to `near`. */
export const STYLES = [
  ...(["near", "near", "near", "anywhere", "several", "edge", "slow", "sequence"] as const),
  ...(["pose", "line", "gripper", "pick"] as const),
];

export interface MoveChoice {
  style: (typeof STYLES)[number];
  target: number;
  /** The position within the style's range, from 0 to 1000. */
  place: number;
}

export type Input = Record<string, unknown>;

export interface SourceView {
  envelope: Envelope;
  state: ReferenceModel;
}

interface TargetInfo {
  target: string;
  command: string;
  unit: string;
  lo: number;
  hi: number;
  current: number;
  near: number;
}

export function listTargets({ envelope, state: { description, rest } }: SourceView): TargetInfo[] {
  return Object.entries(envelope.targets).map(([target, limits]) => {
    if ("offset_min" in limits) {
      const current = rest.readings.offsets?.[description.tools?.indexOf(target) ?? 0] ?? 0;
      const range = { lo: limits.offset_min, hi: limits.offset_max, near: limits.step_max };
      return { target, command: "set_tool_offset", unit: "um", current, ...range };
    }

    const index = description.joints.findIndex(({ id }) => id === target);
    const joint = description.joints[index];
    const { pos_min: lo, pos_max: hi } = limits;
    return {
      target,
      command: joint?.drive === "gripper" ? "set_gripper" : "set_position_target",
      unit: JOINT_UNITS[joint?.kind ?? "hinge"].pos,
      current: rest.readings.pos[index] ?? 0,
      lo,
      hi,
      near: Math.min(NEAR_RAD, NEAR_FRACTION * (hi - lo)),
    };
  });
}

/** A well-formed move within the ranges. Its dry run may still refuse it. */
export function buildMove(view: SourceView, choice: MoveChoice): Input {
  const infos = listTargets(view);
  const info = pickItem(infos, choice.target);
  const single = { command: info.command, ...buildTarget(info, choice) };
  const isAllowed = (command: string) => (view.envelope.allowed_commands as string[]).includes(command);
  const gripper = infos.find(({ command }) => command === "set_gripper");

  if (choice.style === "several") {
    const targets = infos.map((each, offset) => buildTarget(each, deriveChoice(choice, offset)));
    return info.command === "set_tool_offset" ? { command: info.command, targets } : { targets };
  }
  if (info.command === "set_tool_offset") return single;

  switch (choice.style) {
    case "slow":
      return { ...single, speed: 0.4 };
    case "sequence":
      return {
        steps: (["near", "pose", "gripper"] as const).map((style, offset) =>
          buildMove(view, { ...deriveChoice(choice, offset), style }),
        ),
      };
    case "pose":
    case "line":
      return isAllowed("move_to_pose") ? buildPoseMove(view, choice) : single;
    case "gripper":
      return gripper ? { command: "set_gripper", ...buildTarget(gripper, { ...choice, style: "anywhere" }) } : single;
    case "pick":
      return (gripper && isAllowed("move_to_pose") && buildPickSequence(view, gripper, choice)) || single;
    default:
      return single;
  }
}

/** Small moves from the current pose. Any usable envelope accepts at least one. */
export function buildSmallMoves(view: SourceView): Input[] {
  const targets = listTargets(view).map((_, target) => target);
  return (["near", "pose"] as const).flatMap((style) =>
    targets.flatMap((target) => [560, 440].map((place) => buildMove(view, { style, target, place }))),
  );
}

function deriveChoice(choice: MoveChoice, offset: number): MoveChoice {
  return { ...choice, target: choice.target + offset, place: (choice.place * (1 + 6 * offset)) % 1001 };
}

function buildTarget({ target, unit, lo, hi, current, near }: TargetInfo, { style, place }: MoveChoice) {
  const inset = (place % 3) * 1e-3;
  const edge = place % 2 ? lo + inset : hi - inset;
  const inside = style === "anywhere" ? interpolate(lo, hi, place / 1000) : current + (place / 500 - 1) * near;
  return { target, value: style === "edge" ? edge : Math.min(hi, Math.max(lo, roundValue(inside))), unit };
}

function buildPoseMove({ state: { description, rest } }: SourceView, choice: MoveChoice): Input {
  const start = 3 * (description.tool?.point ?? 0);
  const position = rest.readings.points
    .slice(start, start + 3)
    .map((current, axis) =>
      roundValue(current + (deriveChoice(choice, (axis + choice.target) % 3).place / 500 - 1) * NEAR_M),
    );
  return { command: "move_to_pose", position, path: choice.style === "line" ? "line" : "joint" };
}

/** Grasps and lifts an object, so that later moves and faults occur with one grasped. */
function buildPickSequence({ state: { description, rest } }: SourceView, gripper: TargetInfo, choice: MoveChoice) {
  const objects = filterObjects(description.scene?.bodies);
  const index = choice.target % objects.length;
  const [x, y, z] = rest.readings.scene?.objects[index]?.position.map(roundValue) ?? [];
  if (z === undefined) return undefined;

  const moveAbove = (height: number, path: string) => ({
    command: "move_to_pose",
    position: [x, y, roundValue(z + height)],
    path,
  });
  const setGrip = (fraction: number) => ({
    command: "set_gripper",
    value: roundValue(interpolate(Math.max(0, gripper.lo), gripper.hi, fraction)),
    unit: gripper.unit,
  });
  return {
    steps: [setGrip(0.95), moveAbove(LIFT_M, "joint"), moveAbove(0.005, "line"), setGrip(0), moveAbove(LIFT_M, "line")],
    expected_object: { object: objects[index]?.id, position: [x, y, roundValue(z + LIFT_M)], tolerance: 0.02 },
  };
}

function roundValue(value: number): number {
  return Math.round(value * 1000) / 1000 + 0;
}

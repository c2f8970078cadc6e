import {
  type CommandArguments,
  type CommandName,
  getCommandName,
  type TargetArguments,
} from "../../events/commands.js";
import type { Arguments } from "../../protocol/requests.js";
import type { MotionCommand } from "./motion-command.js";
import { moveToPose } from "./move-to-pose.js";
import { recover } from "./recover.js";
import { setGripper } from "./set-gripper.js";
import { parseTargets, setPositionTarget } from "./set-position-target.js";

const REGISTRY = {
  set_position_target: setPositionTarget,
  move_to_pose: moveToPose,
  set_gripper: setGripper,
  recover,
};

type MotionName = Exclude<CommandName, "set_tool_offset">;
type Params<Name extends MotionName> = ReturnType<(typeof REGISTRY)[Name]["parseParams"]>;

/** Fails to compile when a name in `COMMANDS` has no entry in `REGISTRY`. */
const MOTION_COMMANDS: { [Name in MotionName]: MotionCommand<Params<Name>> } = REGISTRY;

type StepOptions = Pick<CommandArguments, "speed" | "expected_object"> & {
  final_expected_object?: CommandArguments["expected_object"];
};

/** A motion command with its parameters, discriminated by `name`. */
export type Step<Names extends MotionName = MotionName> = {
  [Name in Names]: { name: Name; params: Params<Name> } & StepOptions;
}[Names];

/** Kept in a sequence, so that the refusal is for the first step that fails. */
type UnknownStep = { name: "unknown"; requestedName: string };

export type MotionRequest = { kind: "motion"; steps: (Step | UnknownStep)[]; isSequence: boolean; isRecovery: boolean };
type Command = MotionRequest | { kind: "offsets"; targets: TargetArguments[] };

/** Converts the flat tool schema. A `speed` beside `steps` is their default, and an `expected_object` binds the last one. */
export function parseCommand(args: Arguments<"propose">): Command {
  if (args.command === "set_tool_offset") return { kind: "offsets", targets: parseTargets(args) };

  const steps = (args.steps ?? [args]).map((step, index, { length }) => {
    const shared = args.steps && index === length - 1 ? args.expected_object : undefined;
    const expected_object = step.expected_object ?? shared;
    const final_expected_object = step.expected_object && shared;
    return parseStep(step, { speed: step.speed ?? args.speed, expected_object, final_expected_object });
  });
  return { kind: "motion", steps, isSequence: args.steps !== undefined, isRecovery: args.command === "recover" };
}

export function getMotionCommand<Name extends MotionName>({ name }: Step<Name>): MotionCommand<Params<Name>> {
  return MOTION_COMMANDS[name];
}

function parseStep(args: CommandArguments, options: StepOptions): Step | UnknownStep {
  const name = getCommandName(args);
  if (!name || name === "set_tool_offset") return { name: "unknown", requestedName: String(args.command) };

  return { name, params: MOTION_COMMANDS[name].parseParams(args), ...options } as Step;
}

import { z } from "zod";
import { acceptJsonText, acceptQuotedNumber, defineList, Real } from "./coercion.js";
import { Identifier } from "./values.js";

/** The commands that an envelope can allow. `recover` needs no entry there. */
export const COMMANDS = ["set_position_target", "move_to_pose", "set_gripper", "set_tool_offset"] as const;
export type CommandName = (typeof COMMANDS)[number] | "recover";

export const MAX_STEPS = 32;

/** Any short text, so that the refusal of a wrong unit can name the expected one. */
export const UnitText = z.string().regex(/^[ -~°µ]{1,16}$/, "must be a unit such as rad or m");

/** Lists rather than tuples, which some clients refuse in a tool's schema. */
const Position = defineList(acceptQuotedNumber(z.number().min(-1e6).max(1e6)), 3, 3);
const Orientation = defineList(Real, 4, 4).refine(
  (parts) => Math.abs(parts.reduce((sum, part) => sum + part * part, 0) - 1) <= 0.02,
  "must be a unit quaternion [w, x, y, z]",
);

export const TargetArguments = z.strictObject({
  target: Identifier.describe("A joint's or a tool's id, from the envelope's `targets`."),
  value: Real.describe("The absolute position or offset to reach, not a change. For set_gripper, the opening."),
  unit: UnitText.describe("Its `pos_unit`: rad for a hinge, m for a slide, um for a tool. Nothing is converted."),
});
export type TargetArguments = z.infer<typeof TargetArguments>;

const ExpectedObject = z.strictObject({
  object: Identifier.describe("One of the observation's `objects`."),
  position: Position.describe("[x, y, z] in metres."),
  tolerance: acceptQuotedNumber(z.number().min(1e-6)).describe("How far from there it may be, in metres."),
});

/** The keys of one command, at the top of a proposal or as one of its steps. */
export const COMMAND_KEYS = {
  command: Identifier.optional().describe(
    "One of the envelope's `allowed_commands`. set_position_target and set_tool_offset take target, value and unit (or targets); " +
      "move_to_pose takes position; set_gripper takes value and unit.",
  ),
  ...TargetArguments.partial().shape,
  targets: defineList(TargetArguments, 1, 64)
    .optional()
    .describe("Several joints to move together, in place of target, value and unit."),
  position: Position.optional().describe(
    "move_to_pose: where the tool is to be, as [x, y, z] in metres, in world axes.",
  ),
  orientation: Orientation.optional().describe(
    "move_to_pose: the tool's orientation as a quaternion [w, x, y, z], like the observation's `tool.orientation`. " +
      "Without it, the present orientation is kept if it can be.",
  ),
  path: z
    .enum(["joint", "line"])
    .optional()
    .describe("move_to_pose: `line` keeps the tool on a straight line; `joint`, the default, moves each joint evenly."),
  speed: acceptQuotedNumber(z.number().min(0.01).max(1))
    .optional()
    .describe("A fraction of full speed, from 0.01 to 1."),
  expected_object: acceptJsonText(ExpectedObject)
    .optional()
    .describe("Where an object must be afterwards, or the move fails."),
};

const CommandKeys = z.strictObject(COMMAND_KEYS);
export type CommandArguments = z.infer<typeof CommandKeys>;
export const CommandArguments = CommandKeys.superRefine(validateCommandKeys).refine(
  ({ command }) => command !== "set_tool_offset",
  {
    path: ["command"],
    message: "cannot be set_tool_offset, which is proposed on its own",
  },
);

type Key = keyof CommandArguments;
type KeyRule = { required: Key[]; optional: Key[] };

const MOTION_KEYS: Key[] = ["command", "speed", "expected_object"];
const POSE_RULE: KeyRule = { required: ["position"], optional: [...MOTION_KEYS, "orientation", "path", "unit"] };
const SEQUENCE_RULE: KeyRule = { required: [], optional: MOTION_KEYS };

const KEY_RULES: Record<CommandName, (args: CommandArguments) => KeyRule> = {
  set_position_target: (args) => ({ required: getTargetKeys(args), optional: MOTION_KEYS }),
  move_to_pose: () => POSE_RULE,
  set_gripper: () => ({ required: ["value", "unit"], optional: [...MOTION_KEYS, "target"] }),
  set_tool_offset: (args) => ({ required: getTargetKeys(args), optional: ["command"] }),
  recover: ({ position }) => (position ? POSE_RULE : { required: [], optional: ["command", "speed", "targets"] }),
};

function getTargetKeys({ targets }: CommandArguments): Key[] {
  return targets ? ["targets"] : ["command", "target", "value", "unit"];
}

/** Returns undefined for an unknown `command`, which passes validation so that the envelope refuses it. */
export function getCommandName({ command = "set_position_target" }: CommandArguments): CommandName | undefined {
  return Object.hasOwn(KEY_RULES, command) ? (command as CommandName) : undefined;
}

export function validateCommandKeys(args: CommandArguments & { steps?: unknown }, context: z.RefinementCtx): void {
  const addIssue = (key: string, message: string) =>
    context.addIssue({ code: "custom", path: [key], message, params: { code: "bad_arguments" } });

  const { command, steps, targets } = args;
  const hasSteps = steps !== undefined;
  if (hasSteps && (command ?? "steps") !== "steps") addIssue("command", "belongs inside each of the `steps`");
  if (!hasSteps && command === "steps") addIssue("steps", "is required");

  const name = getCommandName(args);
  const rule = hasSteps || command === "steps" ? SEQUENCE_RULE : name && KEY_RULES[name](args);
  if (!rule) return;

  const form = hasSteps ? "`steps`" : rule.required.includes("targets") ? "`targets`" : command;
  for (const key of Object.keys(COMMAND_KEYS) as Key[]) {
    if (rule.required.includes(key)) {
      if (args[key] === undefined) addIssue(key, "is required");
    } else if (args[key] !== undefined && !rule.optional.includes(key)) {
      addIssue(key, `cannot be given together with ${form ?? "these keys"}`);
    }
  }

  const targetIds = targets?.map(({ target }) => target) ?? [];
  if (new Set(targetIds).size < targetIds.length) addIssue("targets", "names a target twice");
}

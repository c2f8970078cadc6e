import { type Command, Option } from "commander";
import { z } from "zod";
import { UsageError } from "../../app/usage-error.js";
import { YamlFile } from "../../cell/yaml-file.js";
import type { OperatorClient } from "../../client/operator-client.js";
import { CommandArguments, MAX_STEPS } from "../../events/commands.js";
import { getToolLimits } from "../../events/target-limits.js";
import type { Arguments } from "../../protocol/requests.js";
import { addMoveOptions, type MoveOptions, resolveTargets } from "../move-options.js";
import { createOperatorClient } from "../operator-client.js";
import { createVectorParser, parseNumber } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatProposeReply } from "../terminal/proposal-text.js";

interface ProposeOptions extends MoveOptions, Pick<CommandArguments, "orientation" | "path" | "speed"> {
  gripper?: number;
  steps?: string;
}

const EXAMPLES = `
Examples:
  holdpoint propose elbow=1.2 wrist_1=-0.5
  holdpoint propose --pose 0.5,0.1,0.25 --path line --speed 0.5
  holdpoint propose --gripper 0.08
  holdpoint propose --steps pick.yaml --reason "Pick the part up"`;

const Steps = z.array(CommandArguments).min(1).max(MAX_STEPS);

export function defineCommand(command: Command) {
  addMoveOptions(command)
    .argument("[target=value...]", "absolute joint positions or a tool offset, such as elbow=1.2 or elbow=1.2rad")
    .option("--orientation <w,x,y,z>", "with --pose: the tool's quaternion", createVectorParser("0,1,0,0"))
    .addOption(new Option("--path <path>", "with --pose: the path type (default: joint)").choices(["joint", "line"]))
    .option("--gripper <opening>", "open or close the gripper, in its own unit", parseNumber)
    .option("--steps <file>", "a YAML or JSON list of commands, approved as one")
    .option("--speed <fraction>", "from 0.01 to 1 (default: 1)", parseNumber)
    .addHelpText("after", EXAMPLES)
    .action(proposeMove);
}

async function proposeMove(targets: string[], options: ProposeOptions) {
  const { source, orientation, path, speed, reason, previewOnly: preview_only } = options;
  if ([targets[0], options.pose, options.gripper, options.steps].filter((form) => form !== undefined).length !== 1) {
    throw new UsageError("Give one of: TARGET=VALUE…, --pose X,Y,Z, --gripper OPENING or --steps FILE.");
  }

  const client = createOperatorClient(options);
  const command = await buildCommand(client, targets, options);
  const reply = await client.propose({ source, ...command, orientation, path, speed, reason, preview_only });
  printResult(options, reply, () => formatProposeReply(reply));
}

async function buildCommand(
  client: OperatorClient,
  args: string[],
  { source, pose, gripper, steps }: ProposeOptions,
): Promise<Arguments<"propose">> {
  if (steps !== undefined) return { steps: new YamlFile(steps).parseContents(Steps) };
  if (pose !== undefined) return { command: "move_to_pose", position: pose };
  if (gripper !== undefined) {
    const { entities } = await client.observe({ source });
    return { command: "set_gripper", value: gripper, unit: entities.find((each) => each.gripper)?.pos_unit ?? "m" };
  }

  const targets = await resolveTargets(client, args, source);
  const envelope = await client.envelope({ source });
  const isOffset = targets.some(({ target }) => getToolLimits(envelope, target));
  return { command: isOffset ? "set_tool_offset" : "set_position_target", targets };
}

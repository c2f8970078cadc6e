import type { Command } from "commander";
import { UsageError } from "../../app/usage-error.js";
import type { Vector } from "../../events/values.js";
import { describeLoad } from "../../projections/command-text.js";
import { addSourceOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { createVectorParser, parseNumber } from "../options.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addSourceOptions(command)
    .option("--force <x,y,z>", "a push in newtons, in world axes", createVectorParser("0,0,-20"))
    .option("--payload <kg>", "a weight that stays until the next reset", parseNumber)
    .option("--link <name>", "where the push or payload acts (default: the tool's link)")
    .option("--torque <n>", "a torque on --joint, in N*m (N for a slide)", parseNumber)
    .option("--joint <name>", "the joint for --torque")
    .option("--after <s>", "simulated seconds of motion before it begins (default: 0)", parseNumber)
    .option("--duration <s>", "how long a push or torque lasts (default: 0.2)", parseNumber)
    .action(setDisturbance);
}

interface DisturbOptions extends OperatorOptions {
  force?: Vector;
  payload?: number;
  link?: string;
  torque?: number;
  joint?: string;
  after?: number;
  duration?: number;
}

async function setDisturbance(options: DisturbOptions) {
  const { source, force, payload, link, torque, joint, after, duration } = options;
  if ([force, payload, torque].filter((load) => load !== undefined).length !== 1) {
    throw new UsageError("Give one load: --force X,Y,Z, --payload KG, or --torque N with --joint NAME.");
  }

  const load = { force, payload_kg: payload, link, torque, joint };
  const reply = await createOperatorClient(options).disturb({ source, ...load, after_s: after, duration_s: duration });
  printResult(options, reply, () => [
    `Set ${describeLoad(reply.disturbance.load)}. It acts while ${reply.source} moves: now, or in its next move.`,
  ]);
}

import type { Command } from "commander";
import { UsageError } from "../app/usage-error.js";
import type { OperatorClient } from "../client/operator-client.js";
import { addSourceOptions, type OperatorOptions } from "./operator-client.js";
import { createVectorParser } from "./options.js";

export interface MoveOptions extends OperatorOptions {
  pose?: number[];
  reason?: string;
  previewOnly?: boolean;
}

/** Adds the flags that `propose` and `recover` share. */
export function addMoveOptions(command: Command): Command {
  return addSourceOptions(command)
    .option("--reason <text>", "why, for the approver")
    .option("--preview-only", "check and preview the move without filing it")
    .option("--pose <x,y,z>", "move the tool to this position, in metres", createVectorParser("0.5,0.1,0.25"));
}

/** Parses `TARGET=VALUE[UNIT]` arguments. The unit defaults to the one that the source reports for the target. */
export async function resolveTargets(client: OperatorClient, args: string[], source?: string) {
  const targets = args.map(parseTarget);
  const { entities } = await client.observe({ source });

  const getUnit = (target: string) => entities.find(({ id }) => id === target)?.pos_unit ?? "rad";
  return targets.map(({ target, value, unit }) => ({ target, value, unit: unit || getUnit(target) }));
}

function parseTarget(text: string) {
  const [, target, value, unit = ""] =
    /^([^=]+)=([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?([a-z°µ]*)$/i.exec(text) ?? [];
  if (target === undefined) throw new UsageError(`"${text}" is not a target. Write TARGET=VALUE, such as elbow=1.2.`);
  return { target, value: Number(value), unit };
}

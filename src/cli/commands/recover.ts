import type { Command } from "commander";
import { addMoveOptions, type MoveOptions, resolveTargets } from "../move-options.js";
import { createOperatorClient } from "../operator-client.js";
import { printResult } from "../terminal/output.js";
import { formatProposeReply } from "../terminal/proposal-text.js";

export function defineCommand(command: Command) {
  addMoveOptions(command)
    .argument("[target=value...]", "where to go (default: back to where the stopped command began)")
    .action(proposeRecovery);
}

async function proposeRecovery(args: string[], options: MoveOptions) {
  const { source, pose: position, reason, previewOnly: preview_only } = options;

  const client = createOperatorClient(options);
  const targets = args.length > 0 ? await resolveTargets(client, args, source) : undefined;
  const reply = await client.recover({ source, targets, position, reason, preview_only });
  printResult(options, reply, () => formatProposeReply(reply));
}

import type { Command } from "commander";
import { addSourceOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addSourceOptions(command)
    .argument("[tool]", "its id; optional when there is only one")
    .action(async (tool: string | undefined, options: OperatorOptions) => {
      const reply = await createOperatorClient(options).changeTool({ source: options.source, tool });
      printResult(options, reply, () => [
        `${reply.source} has a new ${reply.tool}. Any proposal that was waiting is stale.`,
      ]);
    });
}

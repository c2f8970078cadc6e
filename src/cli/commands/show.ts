import type { Command } from "commander";
import { addOperatorOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { printResult } from "../terminal/output.js";
import { formatProposal } from "../terminal/proposal-text.js";

export function defineCommand(command: Command) {
  addOperatorOptions(command)
    .argument("<proposal>", "its id")
    .action(async (id: string, options: OperatorOptions) => {
      const view = await createOperatorClient(options).show(id);
      printResult(options, view, () => formatProposal(view));
    });
}

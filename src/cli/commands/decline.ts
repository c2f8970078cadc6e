import type { Command } from "commander";
import { addOperatorOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addOperatorOptions(command)
    .argument("<proposal>", "its id")
    .option("--note <text>", "a note that the requester can read")
    .action(async (proposal_id: string, options: OperatorOptions & { note?: string }) => {
      const reply = await createOperatorClient(options).decline({ proposal_id, note: options.note });
      printResult(options, reply, () => [`Declined ${proposal_id}.`]);
    });
}

import type { Command } from "commander";
import { addSourceOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addSourceOptions(command).action(async (options: OperatorOptions) => {
    const reply = await createOperatorClient(options).reset({ source: options.source });
    printResult(options, reply, () => [`${reply.source} is back at its starting state. Any stop stays latched.`]);
  });
}

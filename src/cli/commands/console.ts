import type { Command } from "commander";
import { addOperatorOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { printLines } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addOperatorOptions(command).action(async (options: OperatorOptions) => {
    const link = await createOperatorClient(options).signInLink();
    printLines(options.json ? JSON.stringify(link) : link.url);
  });
}

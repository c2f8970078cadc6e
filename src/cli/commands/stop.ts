import type { Command } from "commander";
import type { StopReceipt } from "../../protocol/replies.js";
import { addSourceOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addSourceOptions(command, "stop only this source").option("--reason <text>", "why").action(stopSources);
}

async function stopSources(options: OperatorOptions & { reason?: string }) {
  const reply = await createOperatorClient(options).stop({ source: options.source, reason: options.reason });

  printResult(options, reply, () => reply.stops.map(formatReceipt));
  if (!reply.held || !reply.recorded) process.exitCode = 1;
}

function formatReceipt({ source, stop_id, held, recorded }: StopReceipt): string {
  const holding = held ? "is held" : "has NOT confirmed that it is held (the stop is resent until it does)";
  return `${source} ${holding}. The stop, ${stop_id}, is ${recorded ? "recorded" : "NOT recorded yet"}.`;
}

import type { Command } from "commander";
import { UsageError } from "../../app/usage-error.js";
import { addSourceOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { askConfirmation, isInteractive, printError, printLines, printResult } from "../terminal/output.js";
import { formatStops } from "../terminal/stop-text.js";

export function defineCommand(command: Command) {
  addSourceOptions(command).option("--stop-id <id>", "clear only if this is the latest stop").action(clearStop);
}

/** Sends the id of the stop that it printed, so that it cannot clear a later one. */
async function clearStop(options: OperatorOptions & { stopId?: string }) {
  const client = createOperatorClient(options);
  const { sources, removed_sources = [] } = await client.status();
  const removed = removed_sources.find(({ id }) => id === options.source);
  const source =
    removed ??
    (options.source === undefined && sources.length === 1
      ? sources[0]
      : sources.find(({ id }) => id === options.source));
  if (!source) throw new UsageError(`Name a source with --source: ${sources.map(({ id }) => id).join(", ")}.`);
  if (source.stop_id === null) return printResult(options, { stopped: false }, () => [`${source.id} is not stopped.`]);

  (options.json ? printError : printLines)(...formatStops(source));
  if (options.stopId === undefined && isInteractive() && !(await askConfirmation("Clear this stop?"))) {
    process.exitCode = 1;
    return printError("Not cleared.");
  }

  const reply = await client.clear({ source: source.id, stop_id: options.stopId ?? source.stop_id });
  printResult(options, reply, () => [removed ? "Cleared." : `Cleared. ${source.id} takes proposals again.`]);
}

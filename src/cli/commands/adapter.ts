import type { Command } from "commander";
import { openAdapters } from "../../app/open-adapters.js";
import { selectSources } from "../../app/select-sources.js";
import { DEMO_CELL } from "../../cell/cell.js";
import type { NatsAddress } from "../../nats/address.js";
import { addRequiredNatsOptions, appendValue, CELL_ARGUMENT } from "../options.js";
import { createProcessLogger, waitForShutdownSignal } from "../service.js";
import { printResult } from "../terminal/output.js";

type AdapterOptions = NatsAddress & { source?: string[]; json?: boolean };

export function defineCommand(command: Command) {
  addRequiredNatsOptions(command)
    .argument(...CELL_ARGUMENT)
    .option("--source <id>", "a source to run; give it again for more (default: all)", appendValue)
    .option("--json", 'print one line, {"sources": …}, when ready')
    .action(serveAdapters);
}

async function serveAdapters(cellPath: string | undefined, options: AdapterOptions) {
  const sources = selectSources(cellPath ?? DEMO_CELL, options.source);
  const logger = createProcessLogger();
  const shutdown = waitForShutdownSignal();

  await using running = await openAdapters(sources, options, (detail, message) => logger.warn(detail, message));
  printResult(options, { sources: running.sources }, () => [
    "These sources are ready for the nodes that own them (simulation only):",
    ...running.sources.map(
      ({ id, model_id, model_sha256 }) => `  ${id} (${model_id}, model ${model_sha256.slice(0, 12)})`,
    ),
  ]);
  await shutdown;
}

import type { Command } from "commander";
import { backUpLog } from "../../app/backup.js";
import type { LogLocation } from "../../app/log-reader.js";
import { addStoreOptions, createJsonOption } from "../options.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addStoreOptions(command, "back up the log on NATS, not the data directory")
    .requiredOption("--out <file>", "the file to write")
    .option("--force", "replace the file if it exists")
    .addOption(createJsonOption())
    .action(writeBackup);
}

async function writeBackup(options: LogLocation & { out: string; force?: boolean; json?: boolean }) {
  const { out, force } = options;
  const { head, sources } = await backUpLog(options, out, force);

  printResult(options, { out, head, sources }, () => [
    ...sources.map(({ id, events }) => `${id}: ${events} events`),
    `Wrote and verified ${out}. Its head is ${head}`,
  ]);
}

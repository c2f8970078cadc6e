import type { Command } from "commander";
import type { LogLocation } from "../../app/log-reader.js";
import { restoreLog } from "../../app/restore.js";
import { addStoreOptions, createDurableOption, createJsonOption, createReplicasOption } from "../options.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addStoreOptions(command, "restore into this broker, not the data directory")
    .argument("<backup>", "a file from `holdpoint backup`, or an older copy of a data directory")
    .addOption(createJsonOption())
    .addOption(createReplicasOption())
    .addOption(createDurableOption())
    .action(restoreBackup);
}

async function restoreBackup(path: string, options: LogLocation & { json?: boolean }) {
  const restored = await restoreLog(path, options);

  printResult(options, restored, () => [
    ...restored.sources.map(
      ({ id, events, last_event_at }) => `${id}: ${events} events, up to ${new Date(last_event_at).toISOString()}`,
    ),
    ...(restored.lacks_newest_events
      ? [
          `${path} has no log.db-wal, so its newest events are NOT restored. If you have that file, put it back and restore again.`,
        ]
      : []),
    `Restored and verified. The backup's head is ${restored.head}`,
    "Every source is stopped until a person clears it, and waiting proposals are stale.",
    "No earlier token or session is valid. `holdpoint token add` makes new tokens.",
  ]);
}

import { join } from "node:path";
import type { Command } from "commander";
import { withBroker } from "../../app/broker.js";
import { copyToNats } from "../../app/copy-to-nats.js";
import { DEMO_CELL, readCell } from "../../cell/cell.js";
import type { NatsAddress } from "../../nats/address.js";
import { getKeyPath, writeServerConfig } from "../../nats/server-config.js";
import { upgradeStores } from "../../nats/stores.js";
import {
  addRequiredNatsOptions,
  CELL_ARGUMENT,
  createDataOption,
  createDurableOption,
  createJsonOption,
  createReplicasOption,
} from "../options.js";
import { formatIndentedTable, printLines, printResult, quoteShellArgument } from "../terminal/output.js";
import { defineExampleCommand } from "./nats-example.js";

export function defineCommand(command: Command) {
  defineExampleCommand(command.command("example"));

  command
    .command("init")
    .description("write a NATS server configuration for a cell, with a key for each user")
    .argument(...CELL_ARGUMENT)
    .option("--out <dir>", "the directory to write; existing keys are kept", ".holdpoint/nats")
    .action(initServerConfig);

  addRequiredNatsOptions(command.command("copy"))
    .description("copy a data directory's log and tokens into JetStream, with the chain intact")
    .addOption(createDataOption())
    .addOption(createJsonOption())
    .addOption(createReplicasOption())
    .addOption(createDurableOption())
    .action(copyDataDirectory);

  addRequiredNatsOptions(command.command("upgrade"))
    .description("update the stores of an earlier release, so that they cannot be erased; needs keys/admin.nk")
    .addOption(createJsonOption())
    .action(upgradeBroker);
}

function initServerConfig(cellPath: string | undefined, { out }: { out: string }) {
  const sources = readCell(cellPath ?? DEMO_CELL).sources.map(({ id }) => id);
  writeServerConfig(out, sources);

  printLines(
    `Wrote ${out}. Start a server with:`,
    `  nats-server -c ${quoteShellArgument(join(out, "single.conf"))} -sd ${quoteShellArgument(join(out, "data"))}`,
    "cluster.conf says how to start three. Give each machine only the key that it needs, with --nats-nkey:",
    ...formatIndentedTable([
      [getKeyPath(out, "node"), "holdpoint up, token, log, verify, export and replay. It can order a move."],
      [getKeyPath(out, `adapter-${sources[0]}`), `holdpoint adapter --source ${sources[0]}. Each source has one.`],
      [getKeyPath(out, "adapters"), "holdpoint adapter, for any source."],
      [getKeyPath(out, "watcher"), "Subscribes to commits, and cannot publish."],
      [getKeyPath(out, "admin"), "holdpoint nats upgrade. It can reconfigure the stores, so keep it off the nodes."],
    ]),
  );
}

async function upgradeBroker(options: NatsAddress & { json?: boolean }) {
  const upgraded = await withBroker(options, upgradeStores);
  printResult(options, { upgraded }, () => [
    upgraded.length > 0 ? `Upgraded ${upgraded.join(", ")}.` : "Every store is up to date.",
  ]);
}

async function copyDataDirectory(options: NatsAddress & { data: string; json?: boolean }) {
  const copied = await copyToNats(options.data, options);
  printResult(options, copied, () => [
    `Copied ${copied.events} events and ${copied.tokens} tokens. The log on NATS is intact.`,
    `Its head is the data directory's: ${copied.head}`,
    `Do not run \`holdpoint up\` on ${options.data} again: the two logs would diverge.`,
  ]);
}

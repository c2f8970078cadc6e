import type { Command } from "commander";
import { z } from "zod";
import { type LogLocation, withLogReader } from "../app/log-reader.js";
import { UsageError } from "../app/usage-error.js";
import { ProposalId } from "../events/values.js";
import type { LogReader } from "../log/log.js";
import type { Selection } from "../queries/selection.js";
import { addStoreOptions, createSourceOption } from "./options.js";
import { printError } from "./terminal/output.js";

export const TIME_HELP =
  "\nA time is ISO 8601, in UTC unless it names a zone (2030-01-31T14:05:00), or an age (90s, 15m, 2h, 7d).";
export const CELL_OPTION = ["--cell <file>", "load your own adapter modules and recordings from this cell"] as const;

const MS_PER_UNIT = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const IsoTime = z.union([z.iso.date(), z.iso.datetime({ offset: true, local: true })]);

export type SelectionFlags = { [Key in keyof Selection]?: string };

/** Adds the `[bundle]` argument and the flags that parse to a `LogLocation`. */
export function addLogLocation(command: Command): Command {
  return addStoreOptions(command, "use the log on NATS, not the data directory")
    .argument("[bundle]", "read this bundle, not the data directory")
    .hook("preAction", () => {
      const flag = ["data", "nats"].find((name) => command.getOptionValueSource(name) === "cli");
      if (flag && command.args.length > 0) command.error(`error: give a bundle or --${flag}, not both`);
    });
}

/** `withLogReader` that warns on stderr if the store is known to lack events. */
export function withSelectedLog<Result>(
  bundle: string | undefined,
  location: LogLocation,
  use: (log: LogReader) => Promise<Result>,
): Promise<Result> {
  return withLogReader(bundle, location, async (log) => {
    const missingEvents = await log.describeMissingEvents?.();
    if (missingEvents) printError(`Warning: ${missingEvents}`);
    return use(log);
  });
}

export function addSelectionOptions(command: Command, proposalHelp: string): Command {
  return command
    .addOption(createSourceOption("only this source"))
    .option("--proposal <id>", proposalHelp)
    .option("--since <time>", "from this time")
    .option("--until <time>", "up to this time")
    .addHelpText("after", TIME_HELP);
}

export function parseSelection({ source, proposal, since, until }: SelectionFlags): Selection {
  if (proposal !== undefined && !ProposalId.safeParse(proposal).success) {
    throw new UsageError(`--proposal must look like prop_00010001, not "${proposal}".`);
  }

  const from = since === undefined ? undefined : parseTime("--since", since);
  const to = until === undefined ? undefined : parseTime("--until", until);
  if (from !== undefined && to !== undefined && from > to) throw new UsageError("--since is later than --until.");
  return { source, proposal, since: from, until: to };
}

/** Returns epoch milliseconds. A time without a zone is UTC, as in the timeline. */
export function parseTime(flag: string, text: string): number {
  const [, amount, unit] = /^(\d{1,9})([smhd])$/.exec(text) ?? [];
  if (unit) return Date.now() - Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT];

  if (IsoTime.safeParse(text).success) return Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text);
  throw new UsageError(`${flag} must be a time such as 2030-01-31T14:05:00Z or an age such as 15m, not "${text}".`);
}

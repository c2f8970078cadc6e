import type { Command } from "commander";
import { type LogLocation, withLogReader } from "../../app/log-reader.js";
import { UsageError } from "../../app/usage-error.js";
import { parseLogHead } from "../../log/log-head.js";
import { type LogVerification, type SourceVerification, verifyLog } from "../../log/verify.js";
import { createJsonOption } from "../options.js";
import { addLogLocation } from "../selection.js";
import { printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addLogLocation(command)
    .option("--head <hash>", "a head printed earlier: check that nothing it covers was cut or rewritten")
    .addOption(createJsonOption())
    .action(printVerification);
}

async function printVerification(bundle: string | undefined, options: LogLocation & { head?: string; json?: boolean }) {
  const earlierHead = options.head === undefined ? undefined : parseLogHead(options.head);
  if (options.head !== undefined && !earlierHead)
    throw new UsageError("--head must be a head, whole, as verify printed it.");

  const result = await withLogReader(bundle, options, (log) => verifyLog(log, earlierHead));

  printResult(options, result, () => [
    ...result.sources.map(formatSourceVerification),
    ...(bundle === undefined ? describeEnd(result) : []),
    ...(result.earlier_head ? [result.earlier_head.message] : []),
    result.ok ? `The log is intact. Its head is ${result.head}` : "The log is NOT intact.",
  ]);
  if (!result.ok) process.exitCode = 1;
}

function describeEnd({ sources, missing_events }: LogVerification): string[] {
  if (missing_events) return [missing_events];

  const ids = sources.filter(({ orderly_end, fault }) => !orderly_end && !fault).map(({ source }) => source);
  if (ids.length === 0) return [];
  return [
    `The log has no orderly end for ${ids.join(", ")}: its server is running, or did not shut down.`,
    "A copy of its files may lack the newest events. To copy a log safely, use `holdpoint backup`.",
  ];
}

function formatSourceVerification({ source, from, seq, fault }: SourceVerification): string {
  return fault?.message ?? `${source}: ${from > 1 ? `events ${from} to ${seq}` : `${seq} events`}, all sound`;
}

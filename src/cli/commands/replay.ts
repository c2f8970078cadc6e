import { type Command, Option } from "commander";
import type { LogLocation } from "../../app/log-reader.js";
import { buildSourceSnapshot, type SourceSnapshot } from "../../app/source-snapshot.js";
import { createDeviceOpener } from "../../app/stored-models.js";
import { UsageError } from "../../app/usage-error.js";
import { readCell, readEnvelopes } from "../../cell/cell.js";
import type { Event } from "../../events/events.js";
import { getChainStart } from "../../log/chain.js";
import type { LogReader } from "../../log/log.js";
import { selectSources } from "../../log/sources.js";
import type { SourceState } from "../../projections/source-state.js";
import { type ReplayReport, replayLog } from "../../replay/replay.js";
import { WhatIfAnalysis } from "../../replay/what-if.js";
import { createIntegerParser, createJsonOption, createSourceOption } from "../options.js";
import { addLogLocation, CELL_OPTION, parseTime, TIME_HELP, withSelectedLog } from "../selection.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/replay-progress.js";
import { formatReplayReport, formatSourceSnapshot, formatWhatIfReport } from "../terminal/replay-text.js";
import { getLocalPerson } from "../terminal/welcome.js";

const EXIT_STATUS: Record<ReplayReport["outcome"], number> = { match: 0, diverged: 1, incomplete: 2 };

interface ReplayOptions extends LogLocation {
  source?: string;
  until?: string;
  envelope?: string;
  cell?: string;
  view?: boolean;
  port?: number;
  json?: boolean;
}

export function defineCommand(command: Command) {
  addLogLocation(command)
    .addOption(createSourceOption("only this source"))
    .option("--until <event|time>", "stop after this event number or time, and show the state there")
    .option("--envelope <file>", "list what the limits in this envelope or cell file would have changed")
    .addOption(new Option("--view", "open it in the console, read-only").conflicts(["source", "until", "envelope"]))
    .option("--port <n>", "with --view: the port (default: a free one)", createIntegerParser(0, 65_535))
    .option(...CELL_OPTION)
    .addOption(createJsonOption())
    .addHelpText("after", TIME_HELP)
    .action(runReplay);
}

function runReplay(bundle: string | undefined, options: ReplayOptions) {
  if (options.port !== undefined && !options.view) throw new UsageError("--port goes with --view.");
  return withSelectedLog(bundle, options, (log) => (options.view ? viewInConsole : replayAndReport)(log, options));
}

async function viewInConsole(log: LogReader, options: ReplayOptions) {
  const { serveRecording } = await import("../../app/serve-recording.js");
  const cell = options.cell === undefined ? undefined : readCell(options.cell);
  const shutdown = (await import("../service.js")).waitForShutdownSignal();
  await using server = await serveRecording(log, getLocalPerson(), options.port, cell);
  printResult(options, { url: server.url }, () => [
    "Open the recording, read-only (the link works once; Ctrl-C ends this):",
    `  ${server.url}`,
  ]);
  await shutdown;
}

async function replayAndReport(log: LogReader, options: ReplayOptions) {
  const { source, until, envelope: file } = options;
  const whatIf = file === undefined ? undefined : new WhatIfAnalysis(readEnvelopes(file));
  const open = createDeviceOpener(options.cell);
  const shouldStopBefore = until === undefined ? undefined : await parseUntil(log, source, until);

  const states: SourceSnapshot[] = [];
  const onEnd = (state: SourceState) =>
    until !== undefined && state.data.setup && states.push(buildSourceSnapshot(state));
  const replayed = await withProgress(log, source, (onProgress) =>
    replayLog(log, { open, source, shouldStopBefore, onProgress, onEnd, onEvent: whatIf?.handleEvent }),
  );

  const what_if = whatIf && { judged: whatIf.evaluatedCount, changes: whatIf.changes };
  printResult(options, { ...replayed, states: until === undefined ? undefined : states, what_if }, () => [
    ...formatReplayReport(replayed),
    ...states.flatMap((snapshot) => ["", ...formatSourceSnapshot(snapshot)]),
    ...(what_if ? ["", ...formatWhatIfReport(file as string, what_if.judged, what_if.changes)] : []),
  ]);
  process.exitCode = EXIT_STATUS[replayed.outcome] || (what_if?.changes.length ? 1 : 0);
}

/** Parses `until`, a sequence number or a time, into a predicate that matches later events. */
async function parseUntil(log: LogReader, source: string | undefined, until: string) {
  const seq = Number(/^#?(\d+)$/.exec(until)?.[1]);
  if (Number.isNaN(seq)) {
    const time = parseTime("--until, unless it is an event's number,", until);
    return ({ at }: Event) => at > time;
  }

  const [only, other] = await selectSources(log, source);
  if (!only || other) throw new UsageError("Each source numbers its own events. Add --source, or give a time.");

  const [first, last] = [getChainStart(log, only.id).seq + 1, (await log.getHead(only.id))?.seq ?? 0];
  if (seq < first || seq > last) throw new UsageError(`There is no event ${seq}: ${only.id} has ${first} to ${last}.`);
  return (event: Event) => event.seq > seq;
}

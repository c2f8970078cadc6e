import { setTimeout } from "node:timers/promises";
import { type Command, Option } from "commander";
import { stringify } from "yaml";
import type { LogLocation } from "../../app/log-reader.js";
import { UsageError } from "../../app/usage-error.js";
import type { Event, EventByType } from "../../events/events.js";
import { type ChainedEvent, getChainStart, readEvent } from "../../log/chain.js";
import { loadSource, loadStateAt } from "../../log/load.js";
import type { LogReader } from "../../log/log.js";
import { describeLoad } from "../../projections/command-text.js";
import { describeEvent, isRoutineEvent } from "../../projections/timeline.js";
import { buildProposalView } from "../../projections/views.js";
import { type EventFilter, matchesFilter, OUTCOMES } from "../../queries/event-filter.js";
import { findProposal, rebuildSeenObservation } from "../../queries/log-search.js";
import { MarginStatistics } from "../../queries/margin-statistics.js";
import { getProposedEvent } from "../../queries/selection.js";
import { TimelineReader } from "../../queries/timeline-reader.js";
import {
  addLogLocation,
  addSelectionOptions,
  parseSelection,
  type SelectionFlags,
  withSelectedLog,
} from "../selection.js";
import { formatMarginTable } from "../terminal/margin-text.js";
import { escapeJson, formatIndentedTable, printLines, printResult } from "../terminal/output.js";
import { formatProposal } from "../terminal/proposal-text.js";

const FOLLOW_POLL_MS = 200;

interface LogOptions extends LogLocation, SelectionFlags {
  person?: string;
  outcome?: string;
  all?: boolean;
  follow?: boolean;
  margins?: boolean;
  json?: boolean;
}

export function defineCommand(command: Command) {
  addSelectionOptions(addLogLocation(command), "only this proposal, with what its approver was shown")
    .option("--person <id>", "the actions of NAME, agent:NAME or script:NAME, and their outcomes")
    .option("--outcome <word>", "only this outcome: verified, failed, stopped, refused, recommended, or a code")
    .option("--all", "include slices, ticks and checkpoints")
    .addOption(new Option("-f, --follow", "keep printing new events").conflicts(["margins", "until"]))
    .option("--margins", "print each limit's closest approach and refusal count instead")
    .option("--json", "print every event as a line of JSON")
    .action(printLog);
}

function printLog(bundle: string | undefined, options: LogOptions) {
  const { person, outcome } = options;
  const filter: EventFilter = { ...parseSelection(options), person, outcome };

  if (bundle !== undefined && options.follow) throw new UsageError("A bundle never grows, so it cannot be followed.");
  if (outcome !== undefined && !OUTCOMES.includes(outcome)) {
    throw new UsageError(`"${outcome}" is not an outcome. The outcomes are: ${OUTCOMES.join(", ")}.`);
  }
  return withSelectedLog(bundle, options, (reader) =>
    (options.margins ? printMargins : printEvents)(reader, filter, options),
  );
}

async function printEvents(reader: LogReader, filter: EventFilter, { all, follow, json }: LogOptions) {
  const proposed = filter.proposal === undefined ? undefined : await getProposedEvent(reader, filter.proposal);
  if (proposed && !json) printLines(...(await formatProposalHistory(reader, proposed)), "");

  const printEvent = ({ event, stored }: ChainedEvent) => {
    if (json) printLines(escapeJson(stored.text));
    else if (all || !isRoutineEvent(event)) printLines(formatTimelineEntry(event));
  };

  const timeline = new TimelineReader(reader, filter.source ?? proposed?.source);
  do {
    await timeline.readNewEvents(
      (chained, state) => matchesFilter(filter, chained.event, state) && printEvent(chained),
    );
  } while (follow && (await setTimeout(FOLLOW_POLL_MS, true)));
}

function formatTimelineEntry(event: Event): string {
  const origin = `${event.source}${event.unattended ? " (unattended)" : ""} #${event.seq}`;
  return `${new Date(event.at).toJSON()}  ${origin}  ${describeEvent(event).replaceAll("\n", " ")}`;
}

/** Formats a proposal as `show` does, with the limits and disturbances that applied to it. */
async function formatProposalHistory(reader: LogReader, proposed: EventByType<"proposed">): Promise<string[]> {
  const { source, seq, proposal_id, seen } = proposed;
  const found = await findProposal(reader, (await loadSource(reader, source)).state, proposal_id);
  if (!found) return [];

  const { state } = await loadStateAt(reader, source, seq);
  const isInLog = (eventSeq: number) => eventSeq > getChainStart(reader, source).seq;
  const served =
    seen && isInLog(seen.seq)
      ? { served_at: seen.at, observation: await rebuildSeenObservation(reader, state, seen) }
      : undefined;

  const disturbances = state.data.disturbances.map(async ({ id, load }) =>
    isInLog(id) ? formatTimelineEntry(await readEvent(reader, source, id)) : `#${id}  ${describeLoad(load)}`,
  );

  const { targets, ...rest } = state.setup.envelope;
  const limits = [...Object.entries(targets), ...Object.entries(rest)];
  const formatInlineYaml = (value: unknown) => stringify(value, { collectionStyle: "flow", lineWidth: 0 }).trimEnd();

  return [
    ...formatProposal({ ...buildProposalView(proposed, found.status), seen: seen && served }),
    `Under the envelope ${proposed.envelope_digest}:`,
    ...formatIndentedTable(limits.map(([name, value]) => [name, formatInlineYaml(value)])),
    ...(disturbances.length > 0 ? ["Set before it, and unknown to its preview:"] : []),
    ...(await Promise.all(disturbances)).map((line) => `  ${line}`),
  ];
}

async function printMargins(reader: LogReader, filter: EventFilter, options: LogOptions) {
  if (filter.proposal !== undefined) await getProposedEvent(reader, filter.proposal);

  const statistics = new MarginStatistics();
  await new TimelineReader(reader, filter.source).readNewEvents(({ event }, state) => {
    if (matchesFilter(filter, event, state)) statistics.addEvent(event, state);
  });

  const envelopes = statistics.getRecords();
  printResult(options, { envelopes }, () =>
    envelopes.length > 0 ? envelopes.flatMap(formatMarginTable) : ["No move was asked for, so there are no margins."],
  );
}

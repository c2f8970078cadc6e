import type { SourceSnapshot } from "../../app/source-snapshot.js";
import type { Pose } from "../../events/scene.js";
import { describeCommand, describeLoad } from "../../projections/command-text.js";
import { describeStop } from "../../projections/hold-text.js";
import type { Observation } from "../../protocol/observation.js";
import type { ReplayReport } from "../../replay/replay.js";
import type { Divergence, SourceReport } from "../../replay/source-replay.js";
import type { VerdictChange } from "../../replay/verdict-change.js";
import type { WhatIfChange } from "../../replay/what-if.js";
import { formatNumber, formatReading } from "./numbers.js";
import { formatIndentedTable } from "./output.js";

const MAX_RULE_CHANGES = 10;

const VERDICTS: Record<ReplayReport["outcome"], string> = {
  match: "Exact match.",
  diverged: "The replay DIVERGES from the log.",
  incomplete: "Not proved: nothing that could be run here differs, but not everything could be run.",
};

export function formatReplayReport({ outcome, sources }: ReplayReport): string[] {
  const hasRuleChanges = outcome === "match" && sources.some(({ rule_changes }) => rule_changes.count > 0);
  const verdict = hasRuleChanges ? "The physics matches exactly. The rules have changed since." : VERDICTS[outcome];
  const changes = sources.flatMap(({ verdict_changes }) => verdict_changes);
  if (changes.length === 0) return [...sources.flatMap(formatSourceReport), verdict];

  const summary = `${changes.length} recorded ${changes.length === 1 ? "verdict differs" : "verdicts differ"} under today's rules`;
  return [
    `${summary}:`,
    ...changes.map((change) => `  ${formatVerdictChange(change)}`),
    "",
    ...sources.flatMap(formatSourceReport),
    `${verdict} ${summary}, as listed first.`,
  ];
}

function formatSourceReport(report: SourceReport): string[] {
  const { source, from, to, slices, sim_time_s, divergence, obstacles, unchecked, rule_changes } = report;
  const range = to < from ? "no events" : `events ${from} to ${to}`;

  return [
    `${source}: ${range} replayed, with ${slices} ${slices === 1 ? "slice" : "slices"} (${sim_time_s} s simulated) re-executed`,
    ...obstacles.map((obstacle) => `  The physics was not re-executed, because ${obstacle}.`),
    ...(report.feed ? ["  It is a feed, so its readings are inputs and are not re-executed."] : []),
    ...(unchecked > 0 ? [`  ${unchecked} events were taken as recorded.`] : []),
    ...(rule_changes.count > 0 ? [`  ${rule_changes.count} events differ under today's rules:`] : []),
    ...rule_changes.first.slice(0, MAX_RULE_CHANGES).map(({ seq, message }) => `    #${seq}: ${message}`),
    ...(divergence ? formatDivergence(divergence) : []),
  ];
}

function formatDivergence({ seq, type, path, recorded, replayed, message }: Divergence): string[] {
  const prefix = `  First divergence at event ${seq}${type ? ` (${type})` : ""}`;
  if (recorded === null || replayed === null) return [`${prefix}: ${message}.`];

  const formatValue = (value: unknown) => JSON.stringify(value) ?? "nothing";
  return [`${prefix}, in ${path}:`, `    recorded  ${formatValue(recorded)}`, `    replayed  ${formatValue(replayed)}`];
}

export function formatSourceSnapshot({ at, status, observation, pending }: SourceSnapshot): string[] {
  const rows = [
    ["State", `${status.state}${status.moving ? `, in the motion of ${status.moving}` : ""}`],
    ...status.stops.map((stop) => ["Stop", `${stop.stop_id} by ${stop.by} (${stop.code}): ${describeStop(stop)}`]),
    ...status.disturbances.map(({ load }) => ["Disturbance", describeLoad(load)]),
    ...pending.map((view) => ["Waiting", `${view.proposal_id} from ${view.requested_by}: ${describeCommand(view)}`]),
    ...(observation ? buildReadingRows(observation) : []),
  ];
  return [`${status.id} after event ${status.seq}, at ${new Date(at).toJSON()}:`, ...formatIndentedTable(rows)];
}

function buildReadingRows({ sim_time_s, step, entities, sensors, tool, objects = [], held }: Observation): string[][] {
  return [
    ["Simulated", `${sim_time_s} s, step ${step}`],
    ...entities.map(({ id, pos, pos_unit, vel, vel_unit, force, force_unit }) => [
      id,
      [formatReading(pos, pos_unit), formatReading(vel, vel_unit), formatReading(force, force_unit)].join(", "),
    ]),
    ...sensors.map(({ id, value, unit }) => [id, formatReading(value, unit)]),
    ...(tool ? [["Tool", `${tool.id} at ${formatPose(tool)}`]] : []),
    ...objects.map((object) => ["Object", `${object.id} at ${formatPose(object)}`]),
    ...(held === undefined ? [] : [["Held", held ?? "nothing"]]),
  ];
}

function formatPose({ position, orientation }: Pose): string {
  return `(${position.map(formatNumber).join(", ")}) m, orientation (${orientation.map(formatNumber).join(", ")})`;
}

const CHANGED_OUTCOMES: Record<VerdictChange["would"], string> = {
  refuse: "would have been REFUSED",
  stop: "would have been STOPPED",
  fail: "would have FAILED",
  let_through: "would have been LET THROUGH. It was refused",
  not_stop: "would NOT have been stopped. It was",
  not_fail: "would NOT have failed. It did",
};

function formatVerdictChange({ source, seq, proposal_id, would, refusal }: VerdictChange): string {
  return `${source} #${seq}  ${proposal_id ?? "The request"} ${CHANGED_OUTCOMES[would]} (${refusal.code}): ${refusal.message}`;
}

export function formatWhatIfReport(file: string, requestCount: number, changes: WhatIfChange[]): string[] {
  const lines = changes.flatMap((change) => [
    formatVerdictChange(change),
    ...(change.instead_of
      ? [`  In the log the cause is another limit (${change.instead_of.code}): ${change.instead_of.message}`]
      : []),
    ...(change.plan === "fresh" ? ["  Judged on a fresh plan, because none was recorded."] : []),
    ...(change.passes_replanned ? ["  That is on its recorded plan. Planned under these limits, it passes."] : []),
  ]);
  return [...lines, `Under ${file}, ${changes.length} of ${requestCount} requests to move would have fared otherwise.`];
}

import type { Command } from "commander";
import type { WindowStatistics } from "../../protocol/observation.js";
import type { Reply } from "../../protocol/replies.js";
import { addSourceOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { parseNumber } from "../options.js";
import { formatReading } from "../terminal/numbers.js";
import { formatIndentedTable, printResult } from "../terminal/output.js";

export function defineCommand(command: Command) {
  addSourceOptions(command)
    .option("--window <s>", "show statistics over this many past simulated seconds", parseNumber)
    .action(printObservation);
}

async function printObservation(options: OperatorOptions & { window?: number }) {
  const reply = await createOperatorClient(options).observe({ source: options.source, window_s: options.window });
  printResult(options, reply, () => [
    formatHeading(reply),
    ...(reply.window ? formatWindow(reply.window) : formatReadings(reply)),
  ]);
}

function formatHeading({ source_id, source, state, sim_time_s, age_s }: Reply<"observe">): string {
  const age =
    age_s === undefined ? "" : age_s === null ? "; no readings yet" : `; readings ${formatReading(age_s, "s")} old`;
  return `${source_id} (${source.model_id} on ${source.adapter}) is ${state} at ${sim_time_s} s${age}`;
}

function formatReadings({ entities, sensors, objects = [] }: Reply<"observe">): string[] {
  const rows = [
    ...entities.map(({ id, kind, pos, pos_unit, vel, vel_unit, force, force_unit, age_s }) => {
      if (kind === "tool_offset") return [id, `offset ${formatReading(pos, pos_unit)}`];
      const age = age_s === undefined ? [] : [`age ${formatReading(age_s, "s")}`];
      return [
        id,
        formatReading(pos, pos_unit),
        `speed ${formatReading(vel, vel_unit)}`,
        `force ${formatReading(force, force_unit)}`,
        ...age,
      ];
    }),
    ...sensors.map(({ id, value, unit }) => [id, formatReading(value, unit)]),
    ...objects.map(({ id, position }) => [id, `(${position.map((part) => formatReading(part)).join(", ")}) m`]),
  ];
  return formatIndentedTable(rows);
}

function formatWindow({ from_sim_time_s, to_sim_time_s, readings }: WindowStatistics): string[] {
  const rows = readings.map(({ id, quantity, unit, samples, min, max, mean, trend_per_s, age_s }) => [
    quantity === "value" ? id : `${id} ${quantity}`,
    unit,
    String(samples),
    ...[min, max, mean, trend_per_s, age_s].map((value) => formatReading(value)),
  ]);
  const headings = ["READING", "UNIT", "SAMPLES", "MIN", "MAX", "MEAN", "TREND/S", "AGE (S)"];
  return [`From ${from_sim_time_s} s to ${to_sim_time_s} s:`, ...formatIndentedTable([headings, ...rows])];
}

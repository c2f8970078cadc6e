import type { Command } from "commander";
import { describeLoad } from "../../projections/command-text.js";
import { addOperatorOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { formatTable, printResult } from "../terminal/output.js";
import { formatStops } from "../terminal/stop-text.js";

export function defineCommand(command: Command) {
  addOperatorOptions(command).action(printStatus);
}

async function printStatus(options: OperatorOptions) {
  const reply = await createOperatorClient(options).status();

  printResult(options, reply, () => {
    const rows = reply.sources.map((source) => [
      source.id,
      source.moving ? `${source.state} (${source.moving})` : source.state,
      String(source.pending),
      source.unattended ? `${source.capability}, UNATTENDED` : source.capability,
      `${source.model_id ?? "?"} on ${source.adapter}`,
    ]);
    return [
      `${reply.org_id}: signed in as ${reply.you.id} (${reply.you.role})`,
      ...formatTable([["SOURCE", "STATE", "WAITING", "CAPABILITY", "MODEL"], ...rows]),
      ...reply.sources.flatMap((source) => [
        ...formatStops(source),
        ...(source.origin ? [`${source.id}: origin ${source.origin}: a live feed may come from a real robot`] : []),
        ...source.disturbances.map(({ load }) => `${source.id}: disturbance set: ${describeLoad(load)}`),
        ...(source.trouble ? [`${source.id}: ${source.trouble}`] : []),
      ]),
      ...(reply.removed_sources ?? []).flatMap((source) => [
        `${source.id} has left the cell with an uncleared stop. \`holdpoint clear --source ${source.id}\` clears it.`,
        ...formatStops(source),
      ]),
    ];
  });
}

import type { Command } from "commander";
import { addOperatorOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { formatTable, printResult } from "../terminal/output.js";
import { formatTimeLeft, summarizeMove } from "../terminal/proposal-text.js";

export function defineCommand(command: Command) {
  addOperatorOptions(command).action(listPending);
}

async function listPending(options: OperatorOptions) {
  const reply = await createOperatorClient(options).pending();

  printResult(options, reply, () => {
    const rows = reply.pending.map((view) => [
      view.proposal_id,
      view.unattended ? `${view.source} (unattended)` : view.source,
      view.requested_by,
      `${view.approvals.length} of ${view.approvals_needed}`,
      formatTimeLeft(view),
      summarizeMove(view),
    ]);
    return rows.length > 0
      ? formatTable([["PROPOSAL", "SOURCE", "FROM", "APPROVALS", "LEFT", "MOVE"], ...rows])
      : ["Nothing is waiting."];
  });
}

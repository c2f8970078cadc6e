import type { Command } from "commander";
import { UsageError } from "../../app/usage-error.js";
import { addOperatorOptions, createOperatorClient, type OperatorOptions } from "../operator-client.js";
import { askConfirmation, isInteractive, printError, printLines, printResult } from "../terminal/output.js";
import { formatProposal, formatProposalStatus } from "../terminal/proposal-text.js";

export function defineCommand(command: Command) {
  addOperatorOptions(command)
    .argument("<proposal>", "its id")
    .option("--digest <digest>", "approve without asking, only if this is its digest")
    .option("-y, --yes", "approve what is shown without asking")
    .option("--no-wait", "do not wait for the move to end", true)
    .action(approveProposal);
}

type ApproveOptions = OperatorOptions & { digest?: string; yes?: boolean; wait: boolean };

/** Sends `options.digest`, or else the digest of the proposal that it printed. */
async function approveProposal(proposal_id: string, options: ApproveOptions) {
  const client = createOperatorClient(options);
  const view = await client.show(proposal_id);
  (options.json ? printError : printLines)(...formatProposal(view));

  if (view.state === "proposed" && !options.yes && options.digest === undefined) {
    if (!isInteractive())
      throw new UsageError("Not approved: there is no terminal to ask at. Add --digest DIGEST or --yes.");
    if (!(await askConfirmation("Approve this move?"))) {
      process.exitCode = 1;
      return printError("Not approved. It is still waiting.");
    }
  }

  const reply = await client.approve({ proposal_id, digest: options.digest ?? view.digest });
  const reminder = reply.approvals_missing > 0 ? " It needs a second person's approval." : "";
  if (!options.json) printLines(`Approved by ${reply.approver}.${reminder}`);

  const outcome = options.wait && !reminder ? await client.ended(proposal_id) : undefined;
  if (options.json || outcome)
    printResult(options, { ...reply, ...outcome }, () => (outcome ? [formatProposalStatus(outcome)] : []));
  if (["failed", "stopped", "refused"].includes((outcome ?? reply).state)) process.exitCode = 1;
}

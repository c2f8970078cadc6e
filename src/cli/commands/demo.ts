import type { Command } from "commander";
import { MOVE_INTO_KEEP_OUT_ZONE, readPickAndPlaceSteps } from "../../app/demo-steps.js";
import type { RunningCell } from "../../app/running-cell.js";
import { startBridge } from "../../app/start-bridge.js";
import { DEMO_CELL, readCell } from "../../cell/cell.js";
import type { AgentClient } from "../../client/agent-client.js";
import { type OperatorClient, RefusedError } from "../../client/operator-client.js";
import { verifyLog } from "../../log/verify.js";
import type { Arguments } from "../../protocol/requests.js";
import { createPaceOption } from "../options.js";
import { askConfirmation, isInteractive, printLines } from "../terminal/output.js";
import { formatProposal, formatProposalStatus } from "../terminal/proposal-text.js";
import { getLocalPerson } from "../terminal/welcome.js";

const PUSH_N = 150;

type DemoContext = { agent: AgentClient; operator: OperatorClient; attended: boolean };

export function defineCommand(command: Command) {
  command.addOption(createPaceOption()).action(runDemo);
}

async function runDemo({ pace }: { pace: number | "max" }) {
  const attended = isInteractive();
  const approver = attended ? (getLocalPerson().id as `person:${string}`) : "script:demo";
  const bridge = await startBridge(readCell(DEMO_CELL, { arm: { unattended: !attended } }), { pace });
  await using resources = new AsyncDisposableStack();
  resources.defer(bridge.close);

  printLines(
    "Holdpoint demo. An agent asks to move a MuJoCo arm over MCP, and nothing moves without approval.",
    attended
      ? `You are ${approver}.`
      : `There is no terminal, so this source runs UNATTENDED and ${approver} approves.`,
  );
  await runScenarios({ agent: await bridge.agent("agent:demo"), operator: await bridge.operator(approver), attended });
  await printLogVerification(bridge);
}

async function runScenarios(context: DemoContext) {
  printLines("", "1. The agent asks to reach into the zone where a person stands.");
  await demonstrateMove(context, MOVE_INTO_KEEP_OUT_ZONE);

  printLines("", "2. The agent asks to put the part on the fixture, as one proposal.");
  await demonstrateMove(context, { steps: readPickAndPlaceSteps(), reason: "Load the part into the fixture" });

  printLines("", "3. The agent asks to move away, and the arm meets a push that no preview could foresee.");
  await context.operator.disturb({ force: [0, PUSH_N, 0], after_s: 0.5 });
  printLines(`  A push of ${PUSH_N} N is set to hit the hand 0.5 s into the next move.`);
  await demonstrateMove(context, {
    command: "move_to_pose",
    position: [0.45, 0.1, 0.35],
    reason: "Get clear of the fixture",
  });

  const [source] = (await context.operator.status()).sources;
  if (source?.stopped) printLines("  The arm is held, and stays stopped until a person clears it.");
}

async function demonstrateMove(
  { agent, operator, attended }: DemoContext,
  args: Omit<Arguments<"propose">, "preview_only">,
) {
  await agent.observe();

  const reply = await agent.propose(args).catch((error) => {
    if (!(error instanceof RefusedError)) throw error;
    printLines(`  Refused (${error.code}): ${error.message}`);
  });
  if (!reply) return;

  const view = await operator.show(reply.proposal.proposal_id);
  const { proposal_id, digest } = view;
  printLines(...formatProposal({ ...view, seen: undefined }).map((line) => `  ${line}`));

  if (attended && !(await askConfirmation("  Approve this move?"))) await operator.decline({ proposal_id });
  else printLines(`  Approved by ${(await operator.approve({ proposal_id, digest })).approver}. Moving…`);

  printLines(`  The agent reads: ${formatProposalStatus(await agent.ended(proposal_id))}`);
}

async function printLogVerification({ log }: RunningCell) {
  const { ok, events, head } = await verifyLog(log);
  printLines(
    "",
    `The log holds all of this in ${events} chained events, and ${ok ? "verifies" : "does NOT verify"} (head ${head.slice(0, 12)}).`,
    "Next: `holdpoint up --demo-agent` opens this cell in the browser console, `holdpoint up` serves it to your",
    "own agent, and `holdpoint init MODEL` makes a cell for your own arm.",
  );
  if (!ok) process.exitCode = 1;
}

/** A scripted agent for the demo cell. It has only the four MCP tools, so it cannot approve its proposal. */
import { AgentClient, type Arguments, RefusedError, UnreachableError } from "holdpoint/client";
import steps from "./steps.json" with { type: "json" };

const agent = new AgentClient({ url: process.env.HOLDPOINT_URL, token: process.env.HOLDPOINT_TOKEN });

async function formatPartPosition(): Promise<string> {
  const { objects = [] } = await agent.observe();
  const position = objects.find(({ id }) => id === "part")?.position ?? [];
  return position.map((metres) => metres.toFixed(3)).join(", ");
}

try {
  console.log(`The part is at (${await formatPartPosition()}).`);

  const { proposal } = await agent.propose({
    steps: steps as Arguments<"propose">["steps"],
    reason: "Put the part on the fixture",
  });
  console.log(`Proposed ${steps.length} steps. A person must approve them: holdpoint approve ${proposal.proposal_id}`);

  const { state, code } = await agent.ended(proposal.proposal_id);
  console.log(
    `It ended ${state}${code === state ? "" : ` (${code})`}. The part is at (${await formatPartPosition()}).`,
  );
  process.exitCode = state === "verified" ? 0 : 1;
} catch (error) {
  if (!(error instanceof RefusedError || error instanceof UnreachableError)) throw error;
  console.error(error instanceof RefusedError ? `Refused (${error.code}): ${error.message}` : error.message);
  process.exitCode = 1;
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Gate } from "../bridge/gate.js";
import type { Identity, Vector } from "../events/values.js";
import { buildPutBackSteps, MOVE_INTO_KEEP_OUT_ZONE, readPickAndPlaceSteps } from "./demo-steps.js";

const AGENT: Identity = { id: "agent:demo", role: "agent" };
const POLL_INTERVAL_MS = 1500;
const FIXTURE_HEIGHT_M = 0.06;

/** Moves the part from the table to the fixture, or back. */
function buildTransferProposal(partPosition: Vector) {
  return partPosition[2] > FIXTURE_HEIGHT_M
    ? { steps: buildPutBackSteps(partPosition), reason: "Put the part back on the table" }
    : { steps: readPickAndPlaceSteps(), reason: "Put the part on the fixture" };
}

/** A scripted agent with ordinary permissions that keeps one proposal pending. */
export async function runDemoAgent(gate: Gate, signal: AbortSignal): Promise<void> {
  for (let proposalCount = 0; ; await sleep(POLL_INTERVAL_MS, undefined, { signal })) {
    const observation = await gate.observe(AGENT);
    if (
      !observation.ok ||
      observation.data.state !== "idle" ||
      observation.data.proposals.some(({ code }) => code === null)
    )
      continue;

    const partPosition = observation.data.objects?.[0]?.position as Vector;
    await gate.propose(
      AGENT,
      proposalCount++ % 3 === 1 ? MOVE_INTO_KEEP_OUT_ZONE : buildTransferProposal(partPosition),
    );
  }
}

import { expect, test } from "vitest";
import { AGENT, ANA, BridgeHarness, buildMoveArgs, expectOk, expectRefusal } from "../../support/bridge-harness.js";

const SECRET = "secret /root/path";
const throwSecret = () => {
  throw new Error(SECRET);
};

test("an adapter's error in a preview goes to people and the process log, and to no agent or retry", async () => {
  const harness = await BridgeHarness.start();
  harness.twin.step = throwSecret;
  const args = buildMoveArgs(0.1, { idempotency_key: "k" });

  for (const repeated of [undefined, true]) {
    expect(expectRefusal(await harness.callGate("propose", AGENT, args))).toEqual({
      code: "prediction_invalid",
      message: "The dry run cannot be trusted, so nothing moved. A person can see the cause.",
      ...(repeated && { repeated, source_state: "idle" }),
    });
  }
  expect(harness.loggedErrors).toEqual([expect.stringContaining(SECRET)]);
  expect(expectRefusal(await harness.callGate("propose", ANA, args)).message).toContain(SECRET);
});

test.each<[string, string, (harness: BridgeHarness) => void]>([
  ["the simulator throws", "fault", ({ simulator }) => Object.assign(simulator, { step: throwSecret })],
  ["the simulator warns", "fault", ({ simulator }) => Object.assign(simulator, { warning: () => SECRET })],
  ["the runner ends", "interrupted", (harness) => harness.killRunner(SECRET)],
])("when %s in a move, only people and the process log get the text", async (_, code, injectFault) => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const { proposal_id } = await harness.startMove(0.5);
  await harness.advanceClock(150);
  const waiting = harness.gate.observe(AGENT, { proposal_id, wait_s: 30 });
  const simulator = { step: harness.simulator.step, warning: harness.simulator.warning };
  harness.simulator.hold = () => void Object.assign(harness.simulator, simulator);
  injectFault(harness);

  const observation = expectOk(await harness.runUntilSettled(waiting));
  const refusal = await harness.callGate("propose", AGENT, buildMoveArgs(0.1));
  expect(observation.proposal?.code).toBe(code);
  expect(JSON.stringify([observation, refusal, await harness.callGate("sources", AGENT)])).not.toContain(SECRET);

  expect(expectOk(await harness.callGate("show", ANA, { proposal_id })).message).toContain(SECRET);
  expect(harness.loggedErrors).toContainEqual(expect.stringContaining(SECRET));
});

test("a store's error does not reach an agent", async () => {
  const harness = await BridgeHarness.start();
  harness.log.append = throwSecret;

  for (const kind of ["propose", "stop"] as const) {
    const input = kind === "propose" ? buildMoveArgs(9) : {};
    expect(expectRefusal(await harness.callGate(kind, AGENT, input)).message).not.toContain(SECRET);
  }
  expect(expectRefusal(await harness.callGate("reset", ANA)).message).toContain(SECRET);
});

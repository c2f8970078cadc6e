import { expect, test } from "vitest";
import { sha256 } from "../../../src/events/digest.js";
import { ANA, BridgeHarness, expectOk, openBuiltinModel } from "../../support/bridge-harness.js";

const hashSimulatorState = (harness: BridgeHarness) => sha256(harness.simulator.save());

test("a hold that a crash interrupts is re-executed to the same end", async () => {
  const endHashes: string[] = [];

  for (const crashes of [false, true]) {
    const harness = await BridgeHarness.start({ pace: 1 });
    await harness.startMove(0.8);
    await harness.advanceClock(450);
    const clearFault = harness.transport.intercept((message) => {
      if (crashes && message.type === "report") message.progress?.items.splice(4);
      return message;
    });
    void harness.gate.stop(ANA);
    await harness.runUntil(() => harness.getEvents("hold_began").length > 0);
    clearFault();
    harness.crash();
    await harness.restart();

    expect(harness.getEvents("hold_began")).toMatchObject([{ step: 45 }]);
    expect(harness.transport.getSent("recover")).toMatchObject(crashes ? [{ hold_step: 45 }] : []);
    endHashes.push(harness.state.machine.snapshot.hash);
  }
  expect(endHashes[1]).toBe(endHashes[0]);
});

test("a motion that cannot be re-executed is abandoned, and its initial state is restored", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  await harness.startMove(0.8);
  await harness.advanceClock(450);
  harness.crash();
  await harness.startBridge();
  harness.startRunner();
  harness.simulator.step = () => harness.simulator.readings.pos.fill(0.25);
  await harness.runUntilReady();
  await harness.advanceClock();

  expect(harness.getEvents("came_to_rest")[0]?.abandoned).toMatch(
    /^The interrupted motion could not be re-executed \(state hash is \w+; expected \w+\)\. The machine is back where it began\.$/,
  );
  expect(hashSimulatorState(harness)).toBe(harness.state.machine.home.hash);
});

test("a disturbance stays active after a hold caused by a bad report, since the runner still applies it", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  expectOk(await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 0.01, duration_s: 600 }));
  await harness.startMove(0.8);
  await harness.advanceClock(250);
  harness.transport.inject({ type: "report" });
  await harness.runUntil(() => harness.getEvents("came_to_rest").length > 0);

  expect(harness.getEvents("hold_began")).toMatchObject([{ code: "fault" }]);
  expect(harness.state.data.disturbances).toHaveLength(1);
});

test("the retreat pose of a stopped move is discarded when the model changes", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  await harness.startMove(0.8);
  await harness.advanceClock(250);
  harness.transport.intercept((message) => {
    if (message.progress) message.progress.items = message.progress.items.filter(({ kind }) => kind !== "rest");
    return message;
  });
  await harness.callGate("stop", ANA);
  expect(harness.state.activeMotion.hold).not.toBeNull();

  harness.crash();
  await harness.restart({ opened: await openBuiltinModel("arm2") });
  expect(harness.state.machine.retreat).toBeUndefined();
});

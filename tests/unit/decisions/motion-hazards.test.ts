import { describe, expect, test } from "vitest";
import { checkDeadline } from "../../../src/decisions/expected-outcome.js";
import { simTimeToStep } from "../../../src/planning/timing.js";
import { buildPoseCommand, openMujocoModel, PICK_COMMANDS, startTableHarness } from "../../support/arms.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  expectRefusal,
} from "../../support/bridge-harness.js";
import { buildGantryOptions, buildSlideArgs, SLIDE_LIMITS } from "../../support/gantry.js";

const BOX = { workspace: { x: [-1, 1], y: [-0.3, 0.3], z: [-1, 1] } } as Parameters<typeof buildGantryOptions>[0];

const buildUnboundedOutcome = (by_sim_time_s: number) => ({
  expected_outcome: { entity: "y", quantity: "pos", lo: -1e9, hi: 1e9, unit: "m", by_sim_time_s },
});

describe("a requester's outcome", () => {
  test("with a deadline of 10 ms does not hide that the move leaves the workspace later", async () => {
    const harness = await BridgeHarness.start(buildGantryOptions(BOX));

    expect(
      expectRefusal(await harness.callGate("propose", AGENT, buildSlideArgs("y", 0.5, buildUnboundedOutcome(0.01))))
        .code,
    ).toBe("workspace");
  });

  test("that any position meets does not verify a joint that ends halfway", async () => {
    const harness = await BridgeHarness.start(buildGantryOptions());
    const step = harness.simulator.step.bind(harness.simulator);
    harness.simulator.step = () => {
      harness.simulator.setpoints[1] = Math.min(harness.simulator.setpoints[1], 0.25);
      step();
    };

    expect(await harness.runMove(buildSlideArgs("y", 0.5, buildUnboundedOutcome(60)))).toMatchObject({
      state: "failed",
    });
  });

  test("is due at the exact step that it names, after 25,000 moves whose durations were added up", async () => {
    const { state } = await BridgeHarness.start(
      buildGantryOptions({ episode: { max_sim_time_s: 1e5, max_steps: 1e7 } }),
    );
    let by_sim_time_s = 0;

    for (let move = 0; move < 25_000; move++) {
      state.machine.snapshot.step = 7 * move;
      by_sim_time_s += 0.07;
      if (checkDeadline(state, by_sim_time_s) || simTimeToStep(by_sim_time_s, 0.01) !== 7 * (move + 1)) break;
    }
    expect(by_sim_time_s).toBeCloseTo(1750, 3);
  });
});

test("a target inside the range is refused if the servo overshoots it, though it would come to rest inside", async () => {
  const fastLimits = { pos_min: -1, pos_max: 1, vel_max: 20, force_max: 100 };
  const opened = await openMujocoModel("joint1");
  const proposeWithLimit = async (pos_max: number) => {
    const harness = await BridgeHarness.start({
      opened,
      envelope: { targets: { joint_1: { ...fastLimits, pos_max } } },
    });
    return harness.callGate("propose", AGENT, buildMoveArgs(0.98));
  };

  expect(expectRefusal(await proposeWithLimit(1))).toMatchObject({ code: "range", limit: 1 });
  expect(expectOk(await proposeWithLimit(2)).preview.joints[0].to).toBeCloseTo(0.98, 2);
});

describe("a disturbance that is over before its slice ends stops the machine at its first step", () => {
  const buildTargets = (y: object) => ({
    ...buildGantryOptions().envelope.targets,
    y: { ...SLIDE_LIMITS, force_max: 99, ...y },
  });

  test.each([
    ["workspace", { workspace: { ...BOX.workspace, y: [-0.01, 0.01] }, targets: buildTargets({ vel_max: 9 }) }],
    ["vel", { targets: buildTargets({ vel_max: 2.5 }) }],
  ])("for its %s", async (code, envelope) => {
    const harness = await BridgeHarness.start(buildGantryOptions(envelope as never));
    // The joint yields 5 cm in one step, from step 11 to step 18 of a slice that ends at 20.
    await harness.callGate("disturb", ANA, { joint: "y", torque: 50, after_s: 0.1, duration_s: 0.08 });

    expect(await harness.runMove(buildSlideArgs("x", 0.3))).toMatchObject({ state: "stopped", code });
    expect(harness.getEvents("hold_began")).toMatchObject([{ step: 11 }]);
  });
});

test("a speed at which MuJoCo resets itself, to a pose inside every limit, is a fault that latches", async () => {
  const harness = await BridgeHarness.start({ opened: await openMujocoModel("joint1"), pace: 1 });
  const proposalRef = await harness.startMove(0.05);
  await harness.advanceClock(100);
  harness.simulator.data.qvel[0] = 1e11;

  expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ state: "stopped", code: "fault" });
  expect(harness.state.stop?.message).toContain("unstable");
  expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0))).code).toBe("stopped");
});

describe("a stop", () => {
  test("leaves an arm with its load where it was held, through the clear and the next move", async () => {
    const harness = await startTableHarness({}, { pace: 1 });
    await harness.runMove({ steps: PICK_COMMANDS });
    const carrying = await harness.startMove(buildPoseCommand(0.5, -0.2, 0.3));
    await harness.advanceClock(300);
    const holdPositions = [...harness.simulator.readings.pos];
    const getMaxDrift = () =>
      Math.max(...holdPositions.map((position, joint) => Math.abs(harness.simulator.readings.pos[joint] - position)));

    await harness.callGate("stop", ANA);
    await harness.runUntilEnded(carrying);
    expect(getMaxDrift()).toBeLessThan(0.01);

    await harness.callGate("clear", ANA);
    await harness.runMove({ command: "set_gripper", value: 0, unit: "m" });
    expect(getMaxDrift()).toBeLessThan(0.01);
    expect((await harness.observe()).held).toBe("part");
  });

  test("is not released by a clear that races with it", async () => {
    const harness = await BridgeHarness.start();
    const { stop_id } = expectOk(await harness.callGate("stop", ANA));
    const resume = harness.log.stallAppends("stop_cleared");
    const clearing = harness.gate.clear(ANA, { stop_id });
    await harness.advanceClock();
    void harness.gate.stop(BEN);
    resume();

    expectOk(await harness.runUntilSettled(clearing));
    expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("stopped");
    expect(harness.state.stop?.by).toBe(BEN.id);
  });

  test("that the log never stored still leaves the source stopped after a crash", async () => {
    const harness = await BridgeHarness.start();
    const lift = harness.log.failAppends();
    expect(expectOk(await harness.callGate("stop", ANA)).recorded).toBe(false);
    harness.crash();
    lift();
    await harness.restart();

    expect(expectRefusal(await harness.callGate("propose", AGENT, buildMoveArgs(0.1))).code).toBe("stopped");
  });
});

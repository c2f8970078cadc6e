import { describe, expect, test } from "vitest";
import { draftProposal } from "../../../src/decisions/draft.js";
import { parseArguments } from "../../../src/protocol/validation.js";
import { BridgeHarness, expectOk, expectRefusal, type HarnessOptions } from "../../support/bridge-harness.js";
import {
  buildGantryOptions,
  buildGripArgs,
  buildPoseArgs,
  buildSlideArgs,
  createGantry,
  PART_POSITION,
  SLIDE_LIMITS,
} from "../../support/gantry.js";

/** Drafts commands for the gantry, which has made one move of 50 steps, to x = 0.1. */
async function setUpDrafting(...options: Parameters<typeof buildGantryOptions>) {
  const harness = await BridgeHarness.start(buildGantryOptions(...options));
  await harness.runMove(buildSlideArgs("x", 0.1));
  return {
    harness,
    draftArgs: (input: object) => draftProposal(harness.state, expectOk(parseArguments("propose", input))),
  };
}

const buildEpisodeLimit = (max_sim_time_s: number) => ({ episode: { max_sim_time_s, max_steps: 1e9 } });
const addTargets = (overrides: object): HarnessOptions["envelope"] => ({
  targets: { ...buildGantryOptions().envelope.targets, ...overrides },
});
const buildOutcomeArgs = (overrides: object = {}) => ({
  expected_outcome: { entity: "z", quantity: "vel", lo: -1, hi: 2, unit: "m/s", by_sim_time_s: 3, ...overrides },
});

describe("one command", () => {
  test("is planned from the present setpoints, and by default must arrive by the bridge's own horizon", async () => {
    const { draftArgs } = await setUpDrafting();
    const targets = [{ target: "y", value: 0.5, unit: "m" }];
    const goal = { joints: [{ joint: 1, value: 0.5, tolerance: 0.01 }], releases: false };
    const path = [0, 0.5].map((y) => [0.1, y, 0, 0.08]);

    expect(expectOk(draftArgs(buildSlideArgs("y", 0.5)))).toEqual({
      command: "set_position_target",
      targets,
      steps: [{ command: "set_position_target", targets, speed: 1 }],
      expected_outcome: { entity: "y", quantity: "pos", within: [0.49, 0.51], unit: "m", by_sim_time_s: 6.09 },
      plan: {
        kind: "motion",
        start_step: 50,
        segments: [{ steps: 59, path, goal }],
        watch: { step: 609, joint: 1, quantity: "pos" },
      },
    });
  });

  test("may move several joints together, more slowly if it asks to", async () => {
    const { draftArgs } = await setUpDrafting();
    const targets = ["z", "x"].map((target) => ({ target, value: 0.5, unit: "m" }));

    expect(expectOk(draftArgs({ targets, speed: 0.5 }))).toMatchObject({
      command: "set_position_target",
      targets,
      plan: { segments: [{ steps: 118, path: { 1: [0.5, 0, 0.5, 0.08] } }] },
    });
  });

  test("must be allowed, as must each of its targets", async () => {
    const { draftArgs } = await setUpDrafting({ allowed_commands: ["set_position_target"] });
    const targets = [0.5, 1.5].map((value, index) => ({ target: "xy"[index], value, unit: "m" }));

    expect(expectRefusal(draftArgs(buildGripArgs(0))).code).toBe("command_not_allowed");
    expect(expectRefusal(draftArgs({ targets }))).toEqual(expectRefusal(draftArgs(buildSlideArgs("y", 1.5))));
    expect(expectRefusal(draftArgs({ targets }))).not.toHaveProperty("in_step");
  });

  test("must end within the episode, to whose end its default deadline is cut", async () => {
    const { draftArgs } = await setUpDrafting(buildEpisodeLimit(1.09));

    expect(expectOk(draftArgs(buildSlideArgs("y", 0.5))).expected_outcome.by_sim_time_s).toBe(1.09);
    expect(expectRefusal(draftArgs(buildSlideArgs("y", 0.51)))).toMatchObject({
      code: "episode",
      message:
        "During this move simulated time reaches 1.1 s, past the episode's 1.09 s (a person can reset the episode).",
    });
  });

  test("may take at most 600 s", async () => {
    const { draftArgs } = await setUpDrafting(addTargets({ y: { ...SLIDE_LIMITS, vel_max: 1 / 512 } }));

    expect(expectOk(draftArgs(buildSlideArgs("y", 0.5))).plan.segments[0]?.steps).toBe(60_000);
    expect(expectRefusal(draftArgs(buildSlideArgs("y", 0.500005)))).toEqual({
      code: "max_steps",
      message: "This move would take more than 600 s, the most that one move may. Make it in parts.",
      limit: 60_000,
      value: 60_001,
      unit: "1",
    });
  });

  test("is refused when the machine is outside its envelope already", async () => {
    const { harness, draftArgs } = await setUpDrafting();
    harness.state.machine.snapshot.readings.pos[2] = 1.5;

    expect(expectRefusal(draftArgs(buildSlideArgs("z", 0)))).toMatchObject({
      code: "range",
      message:
        "The machine is outside its envelope already: the position of z is 1.5 m, outside its limits, -1 to 1 m. " +
        "No move is taken until a person has brought it back, by a recovery or a reset.",
    });
  });
});

describe("an expected outcome", () => {
  test("is sampled at its own joint and step", async () => {
    const { draftArgs } = await setUpDrafting();

    expect(expectOk(draftArgs(buildSlideArgs("y", 0.5, buildOutcomeArgs())))).toMatchObject({
      expected_outcome: { entity: "z", quantity: "vel", within: [-1, 2], unit: "m/s", by_sim_time_s: 3 },
      plan: { watch: { step: 300, joint: 2, quantity: "vel" } },
    });
  });

  test.each(["elbow", "grip"])("cannot be of %s, which is not a listed joint", async (entity) => {
    const { grip: _, ...targets } = buildGantryOptions().envelope.targets;
    const { draftArgs } = await setUpDrafting({ targets, allowed_commands: ["set_position_target"] });

    expect(expectRefusal(draftArgs(buildSlideArgs("y", 0.5, buildOutcomeArgs({ entity }))))).toEqual({
      code: "outcome_entity",
      message: `The outcome names ${entity}, which is not one of: x, y, z.`,
      part: entity,
    });
  });

  test("must be in the unit of its quantity", async () => {
    const { draftArgs } = await setUpDrafting();

    expect(expectRefusal(draftArgs(buildSlideArgs("y", 0.5, buildOutcomeArgs({ unit: "m" }))))).toEqual({
      code: "unit",
      message: 'The outcome\'s vel of z is measured in m/s, not "m".',
      part: "z",
      unit: "m/s",
    });
  });

  test("must be due at least a step from now, and no later than the episode's end", async () => {
    const { draftArgs } = await setUpDrafting(buildEpisodeLimit(9));
    const draftWithDeadline = (by_sim_time_s: number) =>
      draftArgs(buildSlideArgs("y", 0.5, buildOutcomeArgs({ by_sim_time_s })));

    expect([draftWithDeadline(0.51).ok, draftWithDeadline(9).ok]).toEqual([true, true]);
    expect([expectRefusal(draftWithDeadline(0.509)), expectRefusal(draftWithDeadline(9.001))]).toEqual([
      {
        code: "outcome_time",
        message: "by_sim_time_s is absolute, and 0.509 s is not a step after the present 0.5 s.",
        limit: 0.5,
        value: 0.509,
        unit: "s",
      },
      {
        code: "episode",
        message: "by_sim_time_s is 9.001 s, but the episode ends at 9 s. Give an earlier time.",
        limit: 9,
        value: 9.001,
        unit: "s",
      },
    ]);
  });
});

describe("a gripper", () => {
  test("needs no name, may stop short of its opening, and releases only by opening further", async () => {
    const { draftArgs } = await setUpDrafting();
    const { plan, expected_outcome } = expectOk(
      draftArgs({
        steps: [
          buildGripArgs(0.02),
          buildGripArgs(0.02),
          buildGripArgs(0.03, { target: "grip" }),
          buildSlideArgs("x", 0.5),
        ],
      }),
    );

    expect(expected_outcome).toMatchObject({ entity: "grip", within: [expect.closeTo(0.028, 9), 0.082] });
    expect(plan.segments.map(({ goal }) => goal.releases)).toEqual([false, false, true, false]);
  });

  test("must be one that the envelope lists", async () => {
    const { joints } = createGantry().description;
    const grippers = ["spare", "left"].map((id) => ({ ...joints[3], id }));
    const { harness, draftArgs } = await setUpDrafting();
    harness.state.machine.description.joints.push(...grippers);
    harness.state.setup.envelope.targets.left = SLIDE_LIMITS;

    expect(expectRefusal(draftArgs(buildGripArgs(0, { target: "x" })))).toEqual({
      code: "target_kind",
      message: "x is not a gripper. Grippers: grip, left.",
      part: "x",
    });
  });

  test("that opens releases, even when other joints move with it", async () => {
    const { draftArgs } = await setUpDrafting();
    const targets = ["y", "grip"].map((target) => ({ target, value: 0.05, unit: "m" }));

    expect(expectOk(draftArgs({ steps: [buildGripArgs(0), { targets }] })).plan.segments[1]?.goal.releases).toBe(true);
  });
});

describe("a sequence", () => {
  test("continues from each step's end, and keeps every joint's last target as a goal", async () => {
    const { draftArgs } = await setUpDrafting();
    const both = { targets: ["z", "y"].map((target) => ({ target, value: 0.3, unit: "m" })) };
    const { command, targets, plan } = expectOk(
      draftArgs({ steps: [buildSlideArgs("y", 0.2), buildSlideArgs("x", 0.4), both] }),
    );
    const last = plan.segments[2];

    expect([command, targets.map(({ target, value }) => `${target} ${value}`)]).toEqual([
      "steps",
      ["y 0.3", "x 0.4", "z 0.3"],
    ]);
    expect(last?.path[0]).toEqual([0.4, 0.2, 0, 0.08]);
    expect(last?.goal.joints.map(({ joint, value }) => `${joint} ${value}`)).toEqual(["2 0.3", "1 0.3", "0 0.4"]);
  });

  test("gives its speed to steps that have none, and its expected object to the last", async () => {
    const { draftArgs } = await setUpDrafting();
    const buildExpectedObject = (tolerance: number) => ({ object: "part", position: PART_POSITION, tolerance });
    const steps = [
      buildSlideArgs("y", 0.2, { speed: 0.25 }),
      buildSlideArgs("y", 0.1, { expected_object: buildExpectedObject(1) }),
      buildGripArgs(0),
    ];
    const drafted = expectOk(draftArgs({ steps, speed: 0.5, expected_object: buildExpectedObject(2) }));

    expect(drafted.steps?.map(({ speed, expected_object }) => [speed, expected_object])).toEqual([
      [0.25, undefined],
      [0.5, buildExpectedObject(1)],
      [0.5, buildExpectedObject(2)],
    ]);
    expect(drafted.plan.segments[2]?.goal.object).toEqual({ id: "part", position: PART_POSITION, tolerance: 2 });
  });

  test("is refused at its first bad step, which is named", async () => {
    const { draftArgs } = await setUpDrafting();
    const singleStepRefusal = expectRefusal(draftArgs(buildSlideArgs("y", 2)));

    expect(
      expectRefusal(draftArgs({ steps: [buildSlideArgs("y", 0.2), buildSlideArgs("y", 2), buildSlideArgs("y", 3)] })),
    ).toEqual({
      ...singleStepRefusal,
      in_step: 2,
      message: `Step 2: ${singleStepRefusal.message}`,
    });
  });
});

test("an expected object must be one of the model's loose ones", async () => {
  const input = buildSlideArgs("y", 0.2, {
    expected_object: { object: "wall", position: PART_POSITION, tolerance: 1 },
  });
  const { harness, draftArgs } = await setUpDrafting();
  const { description } = harness.state.machine;
  description.scene?.bodies.push({ id: "lid", role: "object", parent: null });

  expect(expectRefusal(draftArgs(input))).toEqual({
    code: "outcome_entity",
    message: "There is no object wall. Objects: part, lid.",
    part: "wall",
  });
  description.scene = undefined;
  expect(expectRefusal(draftArgs(input)).message).toBe("There is no object wall. Objects: none.");
});

describe("a pose", () => {
  const ROTATED = [0.6, 0.8, 0, 0];

  test("becomes targets for the joints that carry the tool, and a goal for the tool itself", async () => {
    const { draftArgs } = await setUpDrafting();
    const position = [0.3, -0.2, 0.1];
    const { steps, plan } = expectOk(draftArgs(buildPoseArgs(position)));

    expect(steps?.[0]).toEqual({
      command: "move_to_pose",
      targets: position.map((value, joint) => ({ target: "xyz"[joint], value: expect.closeTo(value, 4), unit: "m" })),
      pose: { position, orientation: [1, 0, 0, 0] },
      path: "joint",
      speed: 1,
    });
    expect(plan.segments[0]?.path).toEqual([
      [0.1, 0, 0, 0.08],
      [...(steps?.[0]?.targets.map(({ value }) => value) ?? []), 0.08],
    ]);
    expect(plan.segments[0]?.goal.tool).toEqual({ position, tolerance: 0.005 });
  });

  test("uses the envelope's tolerance, and leaves the other joints exactly as they are", async () => {
    const { draftArgs } = await setUpDrafting({ tool_tolerance: 0.02 });
    const [, pose] = expectOk(draftArgs({ steps: [buildGripArgs(0.01234567), buildPoseArgs([0.12345678, 0, 0])] })).plan
      .segments;
    const [x, , , grip] = pose.path.at(-1);

    expect([pose?.goal.tool?.tolerance, grip, Number(x.toFixed(6))]).toEqual([0.02, 0.01234567, x]);
  });

  test("along a line goes by waypoints on it", async () => {
    const { draftArgs } = await setUpDrafting();
    const path = expectOk(draftArgs(buildPoseArgs([0.3, 0.4, 0], { path: "line" }))).plan.segments[0]
      ?.path as number[][];

    expect(path.length).toBeGreaterThan(4);
    for (const [x, y] of path) expect(y).toBeCloseTo(2 * (x - 0.1), 3);
  });

  test("must be in metres, on a machine with a tool", async () => {
    const { harness, draftArgs } = await setUpDrafting();

    expect(draftArgs(buildPoseArgs(PART_POSITION, { unit: "m" })).ok).toBe(true);
    expect(expectRefusal(draftArgs(buildPoseArgs(PART_POSITION, { unit: "mm" })))).toEqual({
      code: "unit",
      message: 'A position is in m, not "mm", and nothing is converted.',
      unit: "m",
    });
    harness.state.machine.description.tool = undefined;
    expect(expectRefusal(draftArgs(buildPoseArgs(PART_POSITION)))).toEqual({
      code: "command_not_allowed",
      message: "This machine has no tool point, so it cannot be given a position.",
    });
  });

  test.each([
    [{}, [1.5, 0, 0], 0.5005],
    [{}, [0, -1.5, 0], 0.5005],
    [{ z: { ...SLIDE_LIMITS, pos_min: -0.0002, pos_max: 0.0006 } }, [0, 0, 1], 0.9996],
  ])(
    "out of reach with %j is refused with the distance from just inside the limits",
    async (targets, position, value) => {
      const { draftArgs } = await setUpDrafting(addTargets(targets));

      expect(expectRefusal(draftArgs(buildPoseArgs(position)))).toEqual({
        code: "unreachable",
        message: `The tool cannot reach (${position.join(", ")}): the nearest that was found inside the joint limits is ${value} m away.`,
        value: expect.closeTo(value, 6),
        unit: "m",
      });
    },
  );

  test("at an orientation that is unreachable is refused with advice, by either path", async () => {
    const { draftArgs } = await setUpDrafting();

    expect(expectRefusal(draftArgs(buildPoseArgs([0.1, 0, 0], { orientation: ROTATED }))).message).toMatch(
      /is 0 m and about 1\.\d{3} rad away\. Leaving out `orientation` may help\.$/,
    );
    expect(expectRefusal(draftArgs(buildPoseArgs([0.1, 0, 0], { orientation: ROTATED, path: "line" }))).code).toBe(
      "unreachable",
    );
  });

  test("on a line that leaves the limits is refused with how far it gets", async () => {
    const { draftArgs } = await setUpDrafting();

    expect(expectRefusal(draftArgs(buildPoseArgs([0.1, 2, 0], { path: "line" }))).message).toMatch(
      /^The tool cannot reach \(0.1, 2, 0\): a straight line meets a joint limit, a singularity or the arm's reach after 50%\. Try path "joint"\.$/,
    );
  });

  test.each(["joint", "line"])(
    "keeps the tool's orientation on a %s path if it can, and else lets it turn",
    async (path) => {
      const { harness, draftArgs } = await setUpDrafting();
      // x becomes a turntable that carries the other two slides.
      const { joints, tool } = harness.state.machine.description;
      Object.assign(joints[0] as object, { kind: "hinge" });
      Object.assign(tool?.chain[0] as object, { axis: [0, 0, 1], zero: 0.1 });
      const getOrientationZ = (position: number[]) =>
        expectOk(draftArgs({ steps: [buildSlideArgs("y", 0.5), buildPoseArgs(position, { path })] })).steps?.[1]?.pose
          ?.orientation[3];

      expect(getOrientationZ([0, 0.6, 0.2])).toBeCloseTo(0, 3);
      expect(getOrientationZ([-0.2, 0.5, 0.2])).toBeCloseTo(Math.sin(Math.atan(0.4) / 2), 3);
    },
  );
});

describe("a recovery", () => {
  test("goes slowly back to where the last move began, from outside the envelope and with no command allowed", async () => {
    const { harness, draftArgs } = await setUpDrafting({ allowed_commands: ["set_position_target"] });
    harness.state.machine.snapshot.readings.pos[2] = 1.5;
    harness.state.machine.retreat = [0.25, 0.5, 0.1234567, 0];

    expect(expectOk(draftArgs({ command: "recover", speed: 0.5 }))).toMatchObject({
      command: "recover",
      targets: [0.25, 0.5, 0.123457].map((value, joint) => ({ target: "xyz"[joint], value, unit: "m" })),
      steps: [{ speed: 0.25 }],
      plan: { recovery: true },
    });
  });

  test("goes home when no move is known, and to `targets` when they are given", async () => {
    const { harness, draftArgs } = await setUpDrafting();
    harness.state.machine.retreat = undefined;
    const targets = [{ target: "y", value: 0.5, unit: "m" }];

    expect(expectOk(draftArgs({ command: "recover" })).targets.map(({ value }) => value)).toEqual([0, 0, 0]);
    expect(expectOk(draftArgs({ command: "recover", targets })).targets).toEqual(targets);
  });
});

test("a step after a line starts from the line's end", async () => {
  const { draftArgs } = await setUpDrafting();
  const [line, next] = expectOk(
    draftArgs({ steps: [buildPoseArgs(PART_POSITION, { path: "line" }), buildGripArgs(0)] }),
  ).plan.segments;

  expect(line.path.length).toBeGreaterThan(2);
  expect(next.path[0]).toEqual(line.path.at(-1));
});

test("an outcome is in the unit of its own joint, whatever kind the others are", async () => {
  const joints = createGantry().description.joints.map((joint) =>
    joint.id === "z" ? { ...joint, kind: "hinge" } : joint,
  );
  const { draftArgs } = await setUpDrafting({}, { joints } as never);

  expect(expectRefusal(draftArgs(buildSlideArgs("x", 0, buildOutcomeArgs())))).toMatchObject({
    code: "unit",
    unit: "rad/s",
  });
});

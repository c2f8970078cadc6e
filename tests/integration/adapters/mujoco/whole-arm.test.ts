import { describe, expect, it } from "vitest";
import { validateEnvelope } from "../../../../src/envelope/validation.js";
import { formatIssue } from "../../../../src/protocol/validation.js";
import { describeDevice, takeSnapshot } from "../../../../src/runner/snapshots.js";
import {
  buildPoseCommand,
  buildWideLimits,
  getObservation,
  openTableScene,
  PICK_COMMANDS,
  startTableHarness,
  TABLE_CONTACTS,
} from "../../../support/arms.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  buildEnvelope,
  buildMoveArgs,
  expectOk,
  expectRefusal,
  openBuiltinModel,
  VIEWER,
} from "../../../support/bridge-harness.js";

const getRefusal = async (harness, args) => expectRefusal(await harness.callGate("propose", AGENT, args));
const buildPanCommand = (value, overrides = {}) => ({
  command: "set_position_target",
  target: "shoulder_pan",
  value,
  unit: "rad",
  ...overrides,
});
const getMargin = async (harness, args, code) => {
  const { preview } = expectOk(await harness.callGate("propose", AGENT, { ...args, preview_only: true }));
  return preview.margins.find((margin) => margin.code === code);
};

/** The elbow passes through it as the base turns. The tool, further out and lower, never comes near. */
const OVERHEAD = { keep: "out", box: { min: [-0.05, -0.35, 0.55], max: [0.2, -0.2, 0.75] } } as const;

describe("zones", () => {
  it("refuses a move whose tip stays clear while a link crosses a keep-out zone, naming the link", async () => {
    const harness = await startTableHarness({ zones: { lamp: OVERHEAD } });

    const error = await getRefusal(harness, buildPanCommand(-1.6));

    expect(error).toMatchObject({ code: "zone", part: "lamp", bodies: [expect.stringMatching(/arm|wrist_1/)] });
    expect(error.excess).toBeGreaterThan(0.01);
    expect(error.message).toMatch(/s into the move.* of the zone lamp/);
    expect(harness.getEvents("move_started")).toEqual([]);
  });

  it("lets exempt links through", async () => {
    const exempt = ["upper_arm", "forearm", "wrist_1_link"];
    expect(
      await (await startTableHarness({ zones: { lamp: { ...OVERHEAD, exempt } } })).runMove(buildPanCommand(-1.6)),
    ).toMatchObject({
      state: "verified",
    });
  });

  it.each([
    ["out of a sphere", { keep: "out", sphere: { center: [0.5, -0.3, 0.36], radius: 0.05 } }],
    ["out of a plane's side", { keep: "out", plane: { point: [0, -0.25, 0], normal: [0, -3, 0] } }],
    ["in a plane's side", { keep: "in", plane: { point: [0, -0.25, 0], normal: [0, 3, 0] } }],
    ["in a box", { keep: "in", box: { min: [-1, -0.25, -1], max: [1, 1, 1] } }],
    ["in a sphere", { keep: "in", sphere: { center: [0.2, 0.9, 0.4], radius: 1.2 } }],
  ])("keeps the arm %s", async (_, zone) => {
    const harness = await startTableHarness({ zones: { area: zone } });

    expect((await getMargin(harness, buildPoseCommand(0.5, -0.1, 0.35), "zone")).margin).toBeGreaterThan(0);
    expect(await getRefusal(harness, buildPoseCommand(0.5, -0.35, 0.35))).toMatchObject({ code: "zone", part: "area" });
  });

  it("binds a part only while it is grasped", async () => {
    const harness = await startTableHarness({
      zones: { low: { keep: "out", sphere: { center: [0.5, -0.1, 0.2], radius: 0.04 }, exempt: ["gripper"] } },
    });
    const across = { steps: [buildPoseCommand(0.5, 0.1, 0.25), buildPoseCommand(0.5, -0.2, 0.25, { path: "line" })] };
    expect((await getMargin(harness, across, "zone")).margin).toBeGreaterThan(0.05);

    await harness.runMove({ steps: PICK_COMMANDS });
    expect(await getRefusal(harness, across)).toMatchObject({ code: "zone", bodies: ["part"], in_step: 2 });
  });

  it("stops a real motion at the step at which a disturbance takes a link into a zone", async () => {
    const harness = await startTableHarness({
      zones: {
        wall: {
          keep: "out",
          plane: { point: [0, -0.064, 0], normal: [0, -1, 0] },
          exempt: ["shoulder", "upper_arm", "forearm"],
        },
      },
    });
    const move = buildPoseCommand(0.5, 0, 0.35);
    expect((await getMargin(harness, move, "zone")).margin).toBeGreaterThan(0.002);

    await harness.callGate("disturb", ANA, { joint: "shoulder_pan", torque: -140, after_s: 0.1, duration_s: 2 });
    const { state, code, violation } = await harness.runMove({ ...move, speed: 0.3 });

    expect([state, code]).toEqual(["stopped", "zone"]);
    expect(violation.value).toBeGreaterThan(-0.001);
  });
});

describe("contacts", () => {
  it("refuses a move in which a link strikes a post, naming both and the force", async () => {
    const error = await getRefusal(await startTableHarness(), buildPanCommand(2));

    expect(error).toMatchObject({ code: "contact", bodies: [expect.stringMatching(/arm|wrist/), "post"] });
    expect(error.excess).toBeGreaterThan(50);
  });

  it("denies every contact by default, a grasp too", async () => {
    const error = await getRefusal(await startTableHarness({ contacts: undefined }), { steps: PICK_COMMANDS });
    expect(error).toMatchObject({ code: "contact", bodies: [expect.stringContaining("finger"), "part"], in_step: 3 });
  });

  it("denies a grasped part the contacts that are not listed", async () => {
    const harness = await startTableHarness({ contacts: { allowed: [["gripper", "part"]], force_max: 100 } });
    expect(await getRefusal(harness, { steps: PICK_COMMANDS })).toMatchObject({
      code: "contact",
      bodies: ["part", "table"],
    });
  });

  it("limits the force of an allowed pair", async () => {
    expect(
      (await getMargin(await startTableHarness(), { steps: PICK_COMMANDS }, "contact_force")).worst,
    ).toBeGreaterThan(10);

    const error = await getRefusal(await startTableHarness({ contacts: { ...TABLE_CONTACTS, force_max: 10 } }), {
      steps: PICK_COMMANDS,
    });
    expect(error).toMatchObject({ code: "contact_force", limit: 10 });
  });
});

describe("clearance", () => {
  it("gives the smallest distance and its bodies, and refuses one below the minimum", async () => {
    const harness = await startTableHarness({ clearance: { min: 0.02 } });

    // The fingertips reach 0.015 m beyond the tool point, and the table's top is at 0.1 m.
    const near = await getMargin(harness, buildPoseCommand(0.5, -0.2, 0.145), "clearance");
    expect(near.worst).toBeCloseTo(0.03, 2);
    expect(near.bodies).toEqual([expect.stringContaining("finger"), "table"]);
    expect(await getRefusal(harness, buildPoseCommand(0.5, -0.2, 0.13))).toMatchObject({
      code: "clearance",
      limit: 0.02,
    });
  });

  it("ignores exempt links and allowed pairs, so that grasping is possible", async () => {
    expect(
      await (await startTableHarness({ clearance: { min: 0.005 } })).runMove({ steps: PICK_COMMANDS }),
    ).toMatchObject({
      state: "verified",
    });
    expect(
      await (await startTableHarness({ clearance: { min: 0.02, exempt: ["gripper"] } })).runMove({
        steps: PICK_COMMANDS,
      }),
    ).toMatchObject({ state: "verified" });
  });
});

describe("rates of change in real motion", () => {
  it.each([
    ["tool_speed", async () => ({ tool_speed_max: 0.05 })],
    ["acc", async () => buildWideLimits(await openTableScene(), { acc_max: 5 })],
  ])("stops when a disturbance violates the limit on %s", async (code, envelope) => {
    const harness = await startTableHarness(await envelope());
    await harness.callGate("disturb", ANA, { force: [0, 100, 0], after_s: 0.2 });
    expect(await harness.runMove(buildPanCommand(-0.1))).toMatchObject({ state: "stopped", code });
  });
});

describe("suggestions", () => {
  it.each([
    [
      "a joint move",
      buildPanCommand(-1.6),
      (suggestion, by) => ({ ...suggestion, value: suggestion.value - by * 1.6 }),
    ],
    [
      "a line",
      buildPoseCommand(0.5, 0, -0.1, { path: "line" }),
      (suggestion, by) => ({
        ...suggestion,
        position: suggestion.position.with(2, suggestion.position[2] - by * 0.45),
      }),
    ],
  ])(
    "offers nearly the furthest part of %s that passes, and creates no proposal",
    async (_, args, extendSuggestion) => {
      const harness = await startTableHarness({ zones: { lamp: OVERHEAD } });

      const { suggestion, message } = await getRefusal(harness, args);

      expect(message).toContain("furthest");
      expect(harness.state.proposals.count).toBe(0);
      expect((await harness.callGate("propose", AGENT, extendSuggestion(suggestion, 0.03))).ok).toBe(false);
      expect(await harness.runMove(suggestion)).toMatchObject({ state: "verified" });
    },
  );

  it("offers none when no part of the move passes", async () => {
    const harness = await BridgeHarness.start({ envelope: { workspace: { x: [-1, 1], y: [-1, 1], z: [0.9999, 2] } } });
    expect(await getRefusal(harness, buildMoveArgs(0.9))).not.toHaveProperty("suggestion");
  });
});

describe("recovery", () => {
  async function runRecovery(harness, args = {}) {
    const { proposal, digest } = expectOk(await harness.callGate("recover", ANA, args));
    const proposalRef = { proposal_id: proposal.proposal_id, digest };
    expect(expectRefusal(await harness.approve(proposalRef, ANA)).code).toBe("self_approval");
    expectOk(await harness.approve(proposalRef, BEN));
    return harness.runUntilEnded(proposalRef);
  }

  async function startOutsideRange() {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.9);
    await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 1, duration_s: 600 });
    expect(await harness.runMove(0.95)).toMatchObject({ state: "stopped", code: "range" });
    await harness.callGate("clear", ANA);
    await harness.callGate("disturb", ANA, { joint: "joint_1", torque: -1, duration_s: 600 });
    expect(harness.state.machine.snapshot.readings.pos[0]).toBeGreaterThan(1.1);
    return harness;
  }

  it("refuses agents while the arm is outside, and lets a person bring it back slowly", async () => {
    const harness = await startOutsideRange();
    expect((await getRefusal(harness, buildMoveArgs(0))).message).toContain("outside its envelope already");
    expect((await getRefusal(harness, { command: "recover" })).code).toBe("forbidden");
    expect(expectRefusal(await harness.callGate("recover", VIEWER)).code).toBe("forbidden");

    expect(await runRecovery(harness)).toMatchObject({ state: "verified" });

    expect(harness.getEvents("proposed").at(-1).proposal).toMatchObject({
      command: "recover",
      steps: [{ speed: 0.25 }],
      targets: [{ value: 0.9 }],
    });
    expect(await harness.runMove(0)).toMatchObject({ state: "verified" });
    expect(expectRefusal(await harness.callGate("recover", ANA)).code).toBe("inside_envelope");
  });

  /** Restarts with a new zone, which the arm penetrates by 3 cm. */
  async function startInsideZone() {
    const harness = await startTableHarness();
    await harness.runMove(buildPoseCommand(0.5, -0.2, 0.3));
    const zones = { floor: { keep: "out", box: { min: [0.3, -0.4, 0.1], max: [0.7, -0.1, 0.315] } } };
    await harness.close();
    await harness.restart({
      envelope: { ...buildWideLimits(await openTableScene()), contacts: TABLE_CONTACTS, zones },
    });
    return harness;
  }

  it("takes the arm out of a zone only by a move that makes nothing worse and ends inside", async () => {
    const harness = await startInsideZone();
    const getRecoveryRefusal = async (position) => expectRefusal(await harness.callGate("recover", ANA, { position }));
    expect(await getRefusal(harness, buildPoseCommand(0.5, -0.2, 0.5))).toMatchObject({
      code: "zone",
      message: expect.stringContaining("already"),
    });

    expect(await getRecoveryRefusal([0.5, 0.2, 0.25])).toMatchObject({ code: "zone", after_s: expect.any(Number) });
    expect((await getRecoveryRefusal([0.5, -0.2, 0.32])).message).toContain("does not end inside");
    expect(await runRecovery(harness, { position: [0.5, -0.2, 0.4] })).toMatchObject({ state: "verified" });

    expect(await harness.runMove(buildPoseCommand(0.5, 0, 0.4))).toMatchObject({ state: "verified" });
  });

  it("backs a link away from what it was pushed against", async () => {
    const harness = await startTableHarness();
    const { suggestion } = await getRefusal(harness, buildPanCommand(2));
    await harness.runMove(buildPanCommand(suggestion.value - 0.2));
    await harness.callGate("disturb", ANA, { joint: "shoulder_pan", torque: 120, duration_s: 600 });
    expect(await harness.runMove(suggestion)).toMatchObject({ state: "stopped", code: "contact" });
    await harness.callGate("clear", ANA);
    expect((await getRefusal(harness, buildPanCommand(0))).message).toContain("already");

    expect(
      await runRecovery(harness, { targets: [{ target: "shoulder_pan", value: suggestion.value - 0.3, unit: "rad" }] }),
    ).toMatchObject({ state: "failed", code: "outcome_miss" });
    expect((await getObservation(harness)).entities[0].pos).toBeLessThan(suggestion.value - 0.2);
  });
});

describe("an envelope that could not protect the model", () => {
  const getIssues = ({ device, hashed }, keys) =>
    validateEnvelope(
      buildEnvelope(device.description, keys),
      describeDevice(device, hashed),
      takeSnapshot(device.createSimulator(), 0).readings,
    ).map(formatIssue);

  it("is refused for a name that matches no body", async () => {
    const opened = await openTableScene();
    const issues = getIssues(opened, {
      ...buildWideLimits(opened),
      zones: { lamp: { ...OVERHEAD, exempt: ["elbo"] } },
      clearance: { min: 0.01, exempt: ["gripper"] },
      contacts: { allowed: [["hand", "tabel"]], force_max: 1 },
    });
    expect(issues).toEqual([
      expect.stringMatching(/^`zones.lamp.exempt` names elbo, .* forearm/),
      expect.stringMatching(/^`contacts.allowed` names tabel,/),
    ]);
  });

  it("is refused for limits and commands that the simulator does not support", async () => {
    const issues = getIssues(await openBuiltinModel(), {
      allowed_commands: ["move_to_pose", "set_gripper"],
      zones: { lamp: OVERHEAD },
      clearance: { min: 0.1 },
      contacts: TABLE_CONTACTS,
    });
    expect(issues).toEqual([
      expect.stringContaining("no tool point"),
      expect.stringContaining("no gripper"),
      ...["zones", "clearance", "contacts"].map(
        (key) => `\`${key}\` cannot be checked: this simulator reports no geometry`,
      ),
    ]);
  });
});

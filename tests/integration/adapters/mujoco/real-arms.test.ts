import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compileModel } from "../../../../adapters/mujoco/engine.js";
import { draftProposal } from "../../../../src/decisions/draft.js";
import { evaluatePrediction } from "../../../../src/decisions/prediction.js";
import { computeDistance, computeLength, computeRotationError } from "../../../../src/geometry/vector.js";
import { computeForwardKinematics } from "../../../../src/planning/kinematics.js";
import { predictMotion } from "../../../../src/runner/dry-run.js";
import { MotionLoop } from "../../../../src/runner/motion-loop.js";
import { restoreSnapshot } from "../../../../src/runner/snapshots.js";
import { buildWideLimits, openMujocoModel } from "../../../support/arms.js";
import { BridgeHarness } from "../../../support/bridge-harness.js";
import { describeShared, resolveSharedPath } from "../../../support/shared.js";

/** Returns `count` seeded vectors of `length` numbers from 0 to 1. */
function sampleUnitVectors(count, length) {
  const fraction = fc.noBias(fc.integer({ min: 0, max: 1e6 })).map((value) => value / 1e6);
  return fc.sample(fc.array(fraction, { minLength: length, maxLength: length }), { seed: 2027, numRuns: count });
}

/** Counts the reachable poses that the plan meets to 1 mm, by the engine's kinematics. */
async function countSolvedPoses(model, count) {
  const opened = await openMujocoModel(model);
  const { state, twin } = await BridgeHarness.start({ opened, envelope: buildWideLimits(opened) });
  const { joints, tool } = state.machine.description;
  const { targets } = state.setup.envelope;

  const computeToolPosition = (positions) => {
    for (const { joint } of tool.chain) twin.data.qpos[joint] = positions[joint];
    twin.refresh();
    return [...twin.readings.points.subarray(3 * tool.point, 3 * tool.point + 3)];
  };

  return (await sampleUnitVectors(count, joints.length)).filter((sample) => {
    const reached = joints.map(({ id }, joint) => {
      const { pos_min, pos_max } = targets[id] ?? { pos_min: 0, pos_max: 0 };
      return pos_min + (0.005 + 0.99 * sample[joint]) * (pos_max - pos_min);
    });
    const position = computeToolPosition(reached);
    const { orientation } = computeForwardKinematics({ joints, tool }, reached);

    const draft = draftProposal(state, { command: "move_to_pose", position, orientation });
    if (!draft.ok) return false;
    const solution = draft.data.plan.segments[0].path.at(-1);
    const rotationError = computeLength(
      computeRotationError(computeForwardKinematics({ joints, tool }, solution).orientation, orientation),
    );
    return computeDistance(computeToolPosition(solution), position) <= 0.001 && rotationError <= 0.02;
  }).length;
}

/**
 * Proposes moves near a keep-out box, and compares each verdict with `mj_geomDistance` at every step, in a second model
 * that has the box as a geom.
 */
async function tallyMovesNearZone(model, center, count) {
  const halfExtents = [0.06, 0.06, 0.1];
  const box = {
    min: center.map((value, axis) => value - halfExtents[axis]),
    max: center.map((value, axis) => value + halfExtents[axis]),
  };
  const opened = await openMujocoModel(model);
  const limits = buildWideLimits(opened, { vel_max: 3 });
  const { state, twin } = await BridgeHarness.start({
    opened,
    envelope: { ...limits, zones: { box: { keep: "out", box } } },
  });
  const { description, snapshot } = state.machine;

  const objects = { zone: { shape: "box", size: halfExtents.map((each) => 2 * each), position: center } };
  const oracle = await compileModel({ ...opened.hashed.model, options: { objects } });
  const data = new oracle.mujoco.MjData(oracle.model);
  const geoms = [...oracle.model.geom_bodyid].map((body, geom) => ({
    body,
    geom,
    bound: oracle.model.geom_rbound[geom],
  }));
  const zone = geoms.find(({ body }) => body === oracle.model.nbody - 1).geom;
  const moving = geoms.filter(
    ({ body, geom }) => oracle.model.body_weldid[body] > 0 && oracle.model.geom_contype[geom] !== 0,
  );

  const computeExactDistance = () => {
    data.qpos.set(twin.data.qpos);
    oracle.mujoco.mj_kinematics(oracle.model, data);
    const geomPositions = data.geom_xpos;
    const near = moving.filter(({ geom, bound }) => {
      const outsideOffset = center.map((value, axis) =>
        Math.max(0, Math.abs(geomPositions[3 * geom + axis] - value) - halfExtents[axis]),
      );
      return computeLength(outsideOffset) - bound < 0.01;
    });
    return Math.min(
      1,
      ...near.map(({ geom }) => oracle.mujoco.mj_geomDistance(oracle.model, data, geom, zone, 1, null)),
    );
  };

  const tally = { entered: 0, enteredAndAccepted: 0, clear: 0, clearAndAccepted: 0 };
  for (const sample of await sampleUnitVectors(count, 3)) {
    const position = center.map((value, axis) => value + (axis === 2 ? 0.12 : 0) + (sample[axis] - 0.5) * 0.36);
    const draft = draftProposal(state, { command: "move_to_pose", position }).data;
    const course = { description, envelope: state.setup.envelope, plan: draft.plan };
    const accepted = evaluatePrediction(state, draft, draft.plan, predictMotion(twin, snapshot, course)).ok;

    restoreSnapshot(twin, snapshot);
    const motion = new MotionLoop(twin, { ...course, envelope: { ...course.envelope, zones: undefined } });
    let nearest = 1;
    while (!motion.ended && nearest > 0) {
      motion.advance(motion.step + 1);
      nearest = Math.min(nearest, computeExactDistance());
    }

    const [entered, clear] = [nearest <= 0, nearest >= 0.005];
    tally.entered += entered;
    tally.enteredAndAccepted += entered && accepted;
    tally.clear += clear;
    tally.clearAndAccepted += clear && accepted;
  }
  return tally;
}

function expectSoundVerdicts(tally, count) {
  expect(tally.enteredAndAccepted).toBe(0);
  expect(tally.clearAndAccepted / tally.clear).toBeGreaterThanOrEqual(0.95);
  expect(Math.min(tally.entered, tally.clear)).toBeGreaterThan(count / 5);
}

describe("the bundled arms", () => {
  it.each(["arm6", "arm7"])("%s solves 99 in 100 of reachable poses to 1 mm", async (model) => {
    expect(await countSolvedPoses(model, 1000)).toBeGreaterThanOrEqual(990);
  });

  it("arm6 accepts no move that enters a zone, and those that stay 5 mm clear", async () => {
    expectSoundVerdicts(await tallyMovesNearZone("arm6", [0.5, -0.15, 0.25], 50), 50);
  });
});

describeShared("third-party arms", () => {
  it.each(["ur5e", "panda"])("%s solves 99 in 100 of 1,000 reachable poses to 1 mm", async (name) => {
    expect(await countSolvedPoses(resolveSharedPath(`robots/${name}/scene.xml`), 1000)).toBeGreaterThanOrEqual(990);
  });

  it.each([
    ["ur5e", [0.45, -0.15, 0.35]],
    ["panda", [0.45, -0.25, 0.3]],
  ])(
    "%s accepts none of 1,000 moves that enters a zone, and 95 in 100 of those that stay 5 mm clear",
    async (name, center) => {
      expectSoundVerdicts(await tallyMovesNearZone(resolveSharedPath(`robots/${name}/scene.xml`), center, 1000), 1000);
    },
  );
});

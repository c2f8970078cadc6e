import { expect, test } from "vitest";
import { checkArrival } from "../../../src/envelope/arrival.js";
import type { Description, Joint, Readings } from "../../../src/events/description.js";
import type { Goal, MotionResult, Plan } from "../../../src/events/motion.js";
import type { ExpectedOutcome } from "../../../src/events/proposal.js";
import { createGantry, PART } from "../../support/gantry.js";

const OUTCOME: ExpectedOutcome = { entity: "y", quantity: "vel", within: [-1, 2], unit: "m/s", by_sim_time_s: 3 };
const TARGET = { position: [1, 2, 3] as [number, number, number], tolerance: 0.5 };

interface ArrivalCase {
  goal?: Partial<Goal>;
  ending?: Partial<MotionResult>;
  readings?: Partial<Readings>;
  description?: Partial<Description>;
  /** Segments before the one with the goal. */
  priorSegmentCount?: number;
}

/** Judges the gantry at rest at zero, with whatever the case changes. */
function checkCase({ goal, ending, readings, description, priorSegmentCount = 0 }: ArrivalCase) {
  const empty = { joints: [], releases: false };
  const segments = [...new Array(priorSegmentCount).fill({ goal: empty }), { goal: { ...empty, ...goal } }];
  const zeros = [0, 0, 0, 0];

  return checkArrival(
    { ...createGantry().description, ...description },
    { segments } as Plan,
    OUTCOME,
    { settled: true, watched: 0, segment: priorSegmentCount || undefined, ...ending },
    { pos: zeros, vel: zeros, force: zeros, points: [0, 0, 0, 0, 0, 0], sensors: [], ...readings },
  );
}

const buildGraspReadings = (held: number | null) => ({ scene: { objects: [], held } });

test("a machine has arrived only if it settled and every joint is still", () => {
  const checkSpeeds = (vel: (number | null)[], description = {}) => checkCase({ readings: { vel }, description })?.code;
  const passive = { joints: createGantry().description.joints.map((joint): Joint => ({ ...joint, drive: "none" })) };

  expect(checkCase({ ending: { settled: false } })).toEqual({
    code: "no_rest",
    message: "the machine does not come to rest within 5 s of the end of its reference",
  });
  expect(checkSpeeds([0.01, -0.01, 0, 0])).toBeUndefined();
  for (const speed of [0.011, -0.011, null]) expect(checkSpeeds([0, 0, 0, speed])).toBe("no_rest");
  expect(checkSpeeds([0, 0.011, 0, 0], passive)).toBe("no_rest");
});

test("each joint must come to rest within its tolerance", () => {
  const goal = { joints: [0, 1].map((joint) => ({ joint, value: 0.5, tolerance: 0.125 })) };
  const checkAt = (...pos: (number | null)[]) => checkCase({ goal, readings: { pos } });

  expect(checkAt(0.375, 0.625)).toBeUndefined();
  expect(checkAt(0.5, 0.6260001)).toEqual({
    code: "outcome_miss",
    message: "y comes to rest at 0.626 m, more than 0.125 from 0.5",
    part: "y",
    value: 0.6260001,
    unit: "m",
    limit: 0.125,
  });
  expect([checkAt(0.374, 0.5)?.part, checkAt(0.5, null)?.part]).toEqual(["x", "y"]);
});

test("only a gripper may stop short, and only by closing on something that it holds", () => {
  const checkAt = (joint: number, value: number, scene: object) =>
    checkCase({
      goal: { joints: [{ joint, value: 0.02, tolerance: 0.002 }] },
      readings: { pos: [value, 0, 0, value], ...scene },
    })?.code;

  expect(checkAt(3, 0.04, buildGraspReadings(PART))).toBeUndefined();
  expect([
    checkAt(3, 0.04, buildGraspReadings(null)),
    checkAt(3, 0.04, {}),
    checkAt(3, 0.01, buildGraspReadings(PART)),
    checkAt(0, 0.04, buildGraspReadings(PART)),
  ]).toEqual(new Array(4).fill("outcome_miss"));
});

test("what was carried must still be held, unless the move lets go", () => {
  const ending = { carried: PART };

  expect(checkCase({ ending, readings: buildGraspReadings(PART) })).toBeUndefined();
  expect(checkCase({ ending, readings: buildGraspReadings(null), goal: { releases: true } })).toBeUndefined();
  expect(checkCase({ ending, readings: buildGraspReadings(null) })).toEqual({
    code: "dropped",
    message: "the gripper loses part",
    part: "part",
  });
});

test("a report of carrying something that the model does not have is a miss, not an error", () => {
  expect(checkCase({ ending: { carried: 9 } })?.code).toBe("dropped");
  expect(checkCase({ ending: { carried: 0 }, description: { scene: undefined } })?.code).toBe("dropped");
});

test("the tool must end within its tolerance of the place asked for", () => {
  const checkAt = (...tool: number[]) =>
    checkCase({ goal: { tool: TARGET }, readings: { points: [9, 9, 9, ...tool, 9, 9, 9] } });

  expect(checkAt(1, 2, 3.5)).toBeUndefined();
  expect(checkAt(1, 2, 3.75)).toEqual({
    code: "outcome_miss",
    message: "tool ends at (1, 2, 3.75), 0.75 m from (1, 2, 3), where 0.5 is allowed",
    part: "tool",
    value: 0.75,
    unit: "m",
    limit: 0.5,
  });
});

test("the object that was named must end where it was expected", () => {
  const bodies = ["lid", "jar"].map((id) => ({ id, role: "object" as const, parent: null }));
  const objects = [TARGET.position, [1, 2, 4]].map((position) => ({ position, orientation: [1, 0, 0, 0] }));
  const checkObject = (id: string) =>
    checkCase({
      description: { scene: { bodies } },
      goal: { object: { id, ...TARGET } },
      readings: { scene: { objects, held: null } } as Readings,
    });

  expect(checkObject("lid")).toBeUndefined();
  expect(checkObject("jar")).toMatchObject({ code: "outcome_miss", part: "jar", value: 1 });
});

test("a miss in a sequence names its step", () => {
  expect(checkCase({ priorSegmentCount: 2, goal: { joints: [{ joint: 0, value: 1, tolerance: 0.5 }] } })).toMatchObject(
    {
      code: "outcome_miss",
      in_step: 3,
      message: "x comes to rest at 0 m, more than 0.5 from 1, in step 3 of 3",
    },
  );
  expect(checkCase({ priorSegmentCount: 2 })).toBeUndefined();
});

test("a recovery that ends outside the envelope has missed", () => {
  const outside = { code: "range", message: "x is too far", limit: 1 } as const;

  expect(checkCase({ ending: { outside } })).toEqual({
    ...outside,
    message: "it does not end inside the envelope: x is too far",
  });
});

test("the requester's window must hold too, with its bounds included", () => {
  const checkWatchedValue = (watched: number | null) => checkCase({ ending: { watched } });

  expect([checkWatchedValue(-1), checkWatchedValue(2)]).toEqual([undefined, undefined]);
  expect(checkWatchedValue(-1.5)).toEqual({
    code: "outcome_miss",
    message: "the vel of y is -1.5 m/s at 3 s (or at rest, if earlier), outside the expected -1 to 2",
    part: "y",
    value: -1.5,
    unit: "m/s",
    limit: -1,
  });
  expect([checkWatchedValue(2.5)?.limit, checkWatchedValue(null)?.value]).toEqual([2, Number.NaN]);
});

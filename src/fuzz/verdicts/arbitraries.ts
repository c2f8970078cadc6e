/** The random choices that make a machine and its moves. Parts shrink away and options to their first value. */
import * as fc from "fast-check";

const MOVES_PER_RUN = 20;
const RESOLUTION = 1e4;

/** Numbers do not shrink: it takes many trials, and leaves the model no smaller. */
function real(min: number, max: number): fc.Arbitrary<number> {
  const range = { min: Math.round(min * RESOLUTION), max: Math.round(max * RESOLUTION) };
  return fc.noShrink(fc.integer(range).map((value) => value / RESOLUTION));
}

const vector = (min: number, max: number) => fc.tuple(real(min, max), real(min, max), real(min, max));
const index = fc.noShrink(fc.nat(9999));
const list = <Item>(item: fc.Arbitrary<Item>, minLength: number, maxLength: number) =>
  fc.array(item, { minLength, maxLength, size: "max" });
const fixedList = (item: fc.Arbitrary<number>, length: number) => fc.noShrink(list(item, length, length));

/** Generates `value` in `percent` of cases, and otherwise undefined, to which it shrinks. */
function optional<Value>(percent: number, value: fc.Arbitrary<Value>): fc.Arbitrary<Value | undefined> {
  return fc.oneof(
    { withCrossShrink: true },
    { weight: 10_001 - 100 * percent, arbitrary: fc.constant(undefined) },
    { weight: 100 * percent, arbitrary: value },
  );
}

const flag = (percent: number) => optional(percent, fc.constant(true));
const axis = fc.oneof(fc.constantFrom<[number, number, number][]>([0, 0, 1], [0, 1, 0], [0, 0, -1]), vector(-1, 1));
const solidType = fc.constantFrom("box", "sphere", "capsule", "cylinder", "ellipsoid", "mesh");
const thickness = fc.oneof(real(0.008, 0.03), real(0.0003, 0.003));

const geomSettings = fc.record({
  bits: optional(50, fc.constantFrom([1, 0], [0, 1], [2, 2], [4, 2], [8, 0])),
  margin: optional(10, fc.constantFrom(0.001, -0.02, -0.5)),
  gap: optional(10, fc.constantFrom(-0.1, 0.001)),
});

/** Each is applied where the format can express it. */
const contactSettings = fc.record({
  geoms: list(geomSettings, 0, 5),
  excludedObstacles: list(index, 0, 3),
  ccd_iterations: optional(15, fc.constantFrom(0, 1, 3)),
  ccd_tolerance: optional(10, fc.constantFrom(0.01, 1)),
  maxhullvert: optional(60, fc.constant(4)),
  disabledFlag: optional(25, fc.constantFrom("contact", "constraint", "midphase", "nativeccd", "multiccd")),
});

const link = fc.record({
  drive: fc.oneof(
    { withCrossShrink: true },
    { weight: 15, arbitrary: fc.constant("servo" as const) },
    { weight: 5, arbitrary: fc.constantFrom("fixed", "fixed", "mimic", "mimic", "spring") },
  ),
  isSlide: flag(20),
  axis,
  multiplier: real(-1, 1),
  lengthM: real(0.15, 0.35),
  rpy: optional(50, vector(-0.15, 0.15)),
  shape: fc.constantFrom("collision", "collision", "collision", "collision", "collision", "visual", "visual", "none"),
  solids: list(fc.record({ type: solidType, width: thickness, height: thickness, rollRad: real(-3, 3) }), 1, 2),
});

const arm = fc.record({
  links: list(link, 1, 4),
  baseType: optional(50, solidType),
  pendulum: optional(10, fc.record({ lengthM: real(0.08, 0.2), dampingRatio: fc.constantFrom(0.8, 0.6, 0.8, 0.05) })),
  excludesOwnLinks: flag(10),
  /** Its hinges are parallel, so that it can fold onto itself. */
  isPlanar: flag(35),
});

/** A point that a link passes through at some pose. */
const anchor = fc.record({ link: index, fraction: real(0.5, 1.05), pose: fixedList(real(-1, 1), 5) });

const obstacle = fc.record({
  anchor,
  type: solidType,
  halfSize: fc.tuple(thickness, real(0.01, 0.08), real(0.01, 0.2)),
  rpy: optional(60, vector(-3, 3)),
  parent: fc.nat(5),
  isAllowed: flag(4),
});

const looseObject = fc.record({
  anchor,
  type: solidType,
  halfWidthM: real(0.015, 0.04),
  shelfHalfWidthM: real(0.04, 0.15),
  isPushable: flag(85),
  mayFall: flag(70),
  /** Binds only the object, and lies this far from it. */
  zoneOffset: optional(60, vector(-0.1, 0.1)),
});

const zone = fc.record({
  kind: fc.constantFrom("out box", "out box", "out sphere", "out plane", "in box", "in sphere", "in plane"),
  anchor,
  halfSize: fc.tuple(thickness, real(0.02, 0.15), real(0.02, 0.15)),
  thinAxis: fc.nat(2),
  direction: vector(-1, 1),
  gapsM: fixedList(real(0.03, 0.4), 6),
  exemptLink: optional(10, index),
});

const machine = fc.record({
  isUrdf: flag(20),
  usesQuaternions: flag(40),
  obstacles: list(obstacle, 0, 3),
  looseObjects: optional(25, list(looseObject, 1, 2)),
  zones: list(zone, 0, 2),
  secondArm: optional(
    35,
    fc.record({ arm, sharesBaseJoint: flag(30), spacingM: real(0.2, 0.45), riseM: optional(50, real(-0.1, 0.1)) }),
  ),
  arm,
  /** A tool at the origin of a passive link can arrive in position and not in orientation. */
  isToolAtOrigin: flag(60),
  clearanceM: optional(40, real(0.004, 0.04)),
  workspaceGapsM: optional(20, fixedList(real(0.05, 0.7), 6)),
  objectSpeedMax: optional(70, real(0.3, 3)),
  hasFloor: flag(30),
  root: optional(70, fc.record({ isMocap: flag(40), yawRad: real(-3, 3) })),
  contactSettings,
  stepS: fc.constantFrom(0.01, 0.01, 0.01, 0.0125, 0.02, 0.02, 0.02, 0.015, 0.008, 0.005, 0.004, 0.002),
  integrator: fc.constantFrom("implicitfast", "implicitfast", "Euler", "Euler", "implicit", "RK4"),
  speedMax: real(5, 15),
  namePrefix: fc.constant<string>(""),
});

const aim = fc.record({
  kind: fc.constantFrom("through", "short", "short", "graze", "touch", "free"),
  limit: index,
  pair: index,
  gapRatio: real(0, 1),
  direction: fixedList(real(-1, 1), 8),
  pose: optional(20, fc.record({ hasOrientation: flag(70), isLine: flag(8) })),
  isExecuted: flag(12),
});

/** A removed move is undefined. */
const aims = list(optional(100, aim), MOVES_PER_RUN, MOVES_PER_RUN);

/** A change that leaves the geometry as it is. */
const change = fc.record({ kind: fc.constantFrom("names", "parents", "filters"), contactSettings });

export const MACHINE_RUNS = fc.noBias(fc.record({ aims, change: optional(20, change), machine }));
export const CELL_RUNS = fc.noBias(fc.record({ aims }));

type ValueOf<Source> = Source extends fc.Arbitrary<infer Value> ? Value : never;
export type Aim = ValueOf<typeof aim>;
export type Anchor = ValueOf<typeof anchor>;
export type ArmChoices = ValueOf<typeof arm>;
export type Change = ValueOf<typeof change>;
export type MachineChoices = ValueOf<typeof machine>;
export type SolidType = ValueOf<typeof solidType>;
export type ZoneChoices = ValueOf<typeof zone>;

import assert from "node:assert";
import { validateSnapshot } from "../decisions/report-validation.js";
import type { Device, Simulator } from "../device/device.js";
import { isWithin } from "../envelope/interval.js";
import { type Description, Snapshot } from "../events/description.js";
import { roundToMillionth, sanitizeText } from "../events/values.js";
import { computeStepTiming, REST_SPEED, SETTLE_S } from "../planning/timing.js";
import { requireTools, takeReadings, takeSnapshot } from "../runner/snapshots.js";
import { InputSequence, serializeSimulator } from "./input-sequence.js";

const READING_KEYS = ["pos", "vel", "force", "points"] as const;

export interface CheckResult {
  check: string;
  /** `not_applicable` if the device lacks what is checked, such as a servo. */
  outcome: "passed" | "failed" | "not_applicable";
  /** Why it failed. */
  detail?: string;
}

interface CheckContext {
  description: Description;
  inputs: InputSequence;
  /** Creates a simulator and applies `inputs` up to `step`. */
  createSimulator(step?: number): Simulator;
}

/** Checks every adapter property that the bridge and replay rely on. */
export function checkConformance(device: Device, description: Description): CheckResult[] {
  const inputs = new InputSequence(description, device.createSimulator());
  const createSimulator = (step = 0) => {
    const simulator = device.createSimulator();
    inputs.applySteps(simulator, 0, step);
    return simulator;
  };
  const runCheck = (check: string, run: (context: CheckContext) => void, isApplicable = true): CheckResult => {
    if (!isApplicable) return { check, outcome: "not_applicable" };
    try {
      run({ description, inputs, createSimulator });
      return { check, outcome: "passed" };
    } catch (error) {
      return { check, outcome: "failed", detail: sanitizeText(error instanceof Error ? error.message : String(error)) };
    }
  };

  const hasCommandedServos = inputs.servos.length > 0 && !description.free_running;
  return [
    runCheck("its readings match its description", checkDescription),
    runCheck("the same inputs give the same state", checkDeterminism),
    runCheck("the twin leaves the real state alone", checkTwinIsolation),
    runCheck("save and restore are exact", checkRestore),
    runCheck("it goes where it is sent", checkArrival, hasCommandedServos),
    runCheck("it holds when told", checkHold, hasCommandedServos),
    runCheck("loads act, and a restore removes them", checkLoads, hasCommandedServos && description.links.length > 0),
    runCheck("offsets read back and stay", checkOffsets, Boolean(description.tools?.length)),
  ];
}

function checkDescription({ description, inputs, createSimulator }: CheckContext): void {
  const simulator = createSimulator();
  const listArrays = () => [...READING_KEYS.map((key) => simulator.readings[key]), simulator.setpoints];
  const arrays = listArrays();

  inputs.applySteps(simulator, 0, inputs.strokeSteps);
  simulator.restore(simulator.save());
  const areStable = listArrays().every((array, index) => array === arrays[index]);
  assert(areStable, "it replaces an array of readings or setpoints, so the monitor would read the old one");

  const snapshot = takeSnapshot(simulator, inputs.strokeSteps);
  const validationError = validateSnapshot(description, snapshot);
  assert(validationError === undefined, validationError);
  assert(Snapshot.safeParse(snapshot).success, "its saved state is larger than 450 kB, the most allowed");

  const { force } = snapshot.readings;
  if (description.unmeasured?.includes("force")) {
    const areUnknown = force.every((value) => value === null);
    assert(areUnknown, "it gives a number for a force that it says it cannot measure");
  } else {
    const areKnown = inputs.servos.every(({ joint }) => force[joint] !== null);
    assert(areKnown, 'a servo\'s force is unknown, and the description has no `unmeasured: ["force"]`');
  }
}

function checkDeterminism({ inputs, createSimulator }: CheckContext): void {
  const [first, second] = [1, 2].map(() => inputs.applySteps(createSimulator(), 0, 2 * inputs.strokeSteps));
  assert(first === second, "two new simulators end in different states");
}

function checkTwinIsolation({ inputs, createSimulator }: CheckContext): void {
  const { strokeSteps: steps } = inputs;
  const expectedHash = inputs.applySteps(createSimulator(steps), steps, 2 * steps);

  const real = createSimulator(steps);
  const before = serializeSimulator(real);
  const twin = createSimulator();
  twin.restore(real.save());
  inputs.applySteps(twin, steps, steps + Math.ceil(steps / 2));
  twin.hold();

  assert(serializeSimulator(real) === before, "running a twin changed the real simulator's state or readings");
  const actualHash = inputs.applySteps(real, steps, 2 * steps);
  assert(actualHash === expectedHash, "running a twin changed what the real simulator did next");
}

function checkRestore({ inputs, createSimulator }: CheckContext): void {
  const [middle, end] = [Math.ceil(inputs.strokeSteps / 2), 2 * inputs.strokeSteps];
  const original = createSimulator(middle);
  const [saved, serialized] = [original.save(), serializeSimulator(original)];
  const copy = Buffer.from(saved);

  const expectedHash = inputs.applySteps(original, middle, end);
  assert(copy.equals(saved), "the bytes that it saved changed during later steps");

  for (const [label, simulator] of Object.entries({ "a new": createSimulator(), "a used": original })) {
    // A state from the log is a view into a larger buffer, at any offset.
    simulator.restore(Buffer.concat([Buffer.alloc(1), copy]).subarray(1));
    const restored = serializeSimulator(simulator);
    assert(restored === serialized, `${label} simulator does not show the state that was restored into it`);
    assert(inputs.applySteps(simulator, middle, end) === expectedHash, `${label} simulator diverges after a restore`);
  }
}

function checkArrival(context: CheckContext): void {
  const { servos, strokeSteps } = context.inputs;
  const pose = servos.map(({ to }) => to);
  assertRestsAt(context, context.createSimulator(strokeSteps), pose);
}

function checkHold(context: CheckContext): void {
  const { servos, strokeSteps } = context.inputs;
  const simulator = context.createSimulator(Math.ceil(strokeSteps / 4));
  const pose = servos.map(({ joint }) => simulator.readings.pos[joint] as number);

  for (const { joint, to } of servos) simulator.setpoints[joint] = to;
  simulator.hold();
  assertRestsAt(context, simulator, pose);
}

function assertRestsAt({ description, inputs }: CheckContext, simulator: Simulator, pose: number[]): void {
  const { step_s, tolerance, joints } = description;
  for (let count = computeStepTiming(step_s).settleSteps; count > 0; count--) simulator.step();
  const { pos, vel } = takeReadings(simulator);

  for (const [index, { joint }] of inputs.servos.entries()) {
    const [id, actual, expected] = [joints[joint]?.id, pos[joint] as number, pose[index] as number];
    const message = `${id} ends at ${roundToMillionth(actual)}, not within ${tolerance} of ${roundToMillionth(expected)}`;
    assert(isWithin(actual, expected - tolerance, expected + tolerance), message);
    assert(
      isWithin(vel[joint], -REST_SPEED, REST_SPEED),
      `${id} has velocity ${vel[joint]} after ${SETTLE_S} s; expected at most ${REST_SPEED} in magnitude`,
    );
  }
}

function checkLoads({ description, inputs, createSimulator }: CheckContext): void {
  const simulator = createSimulator();
  const [start, serialized] = [simulator.save(), serializeSimulator(simulator)];
  const unloadedHash = inputs.applySteps(simulator, 0, inputs.strokeSteps);

  simulator.restore(start);
  simulator.load([{ joint: description.joints[inputs.servos[0]?.joint ?? 0]?.id as string, torque: 0.1 }]);
  assert(serializeSimulator(simulator) === serialized, "a load is part of its saved state, so it would act on a twin");
  assert(inputs.applySteps(simulator, 0, inputs.strokeSteps) !== unloadedHash, "a torque on a joint changes nothing");

  simulator.restore(start);
  assert(inputs.applySteps(simulator, 0, inputs.strokeSteps) === unloadedHash, "a load still acts after a restore");
}

function checkOffsets({ description: { tools: toolIds = [], tolerance }, createSimulator }: CheckContext): void {
  const simulator = createSimulator();
  const tools = requireTools(simulator);

  for (const [tool, id] of toolIds.entries()) {
    tools.setOffset(tool, 1);
    const actual = tools.offsets[tool];
    assert(isWithin(actual, 1 - tolerance, 1 + tolerance), `${id} was set to 1 um, and reads ${actual}`);

    for (let step = 0; step < 20; step++) simulator.step();
    assert(tools.offsets[tool] === actual, `the offset of ${id} drifted from ${actual} to ${tools.offsets[tool]}`);
  }
}

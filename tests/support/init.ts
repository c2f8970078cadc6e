import { join } from "node:path";
import { expect, vi } from "vitest";
import { openSourceInThread } from "../../src/app/source-models.js";
import { readCell } from "../../src/cell/cell.js";
import { initCell as runInit } from "../../src/cli/commands/init.js";
import { getObservation } from "./arms.js";
import { BridgeHarness } from "./bridge-harness.js";
import { createTempDirectory } from "./cleanup.js";

export async function captureStdout(run: () => Promise<void>): Promise<string> {
  using write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  await run();
  return write.mock.calls.map(([text]) => text).join("");
}

/** Runs `init` in this process, and returns the cell's path and the stdout. */
export async function initCell(model: string) {
  const path = join(createTempDirectory(), "cell.yaml");
  return { path, printed: await captureStdout(() => runInit(model, { out: path })) };
}

/** Starts a harness on the first source of the cell at `path`. */
export async function startCellHarness(path: string): Promise<BridgeHarness> {
  const [source] = readCell(path).sources;
  return BridgeHarness.start({ opened: await openSourceInThread(source), envelope: source.envelope });
}

/** Proposes, approves and runs a move, which must verify. */
export async function expectVerified(harness: BridgeHarness, args: object): Promise<void> {
  await harness.advanceClock(100);
  expect(await harness.runMove(args), JSON.stringify(args)).toMatchObject({ state: "verified" });
}

/** Moves each servo by `radians` (`radians / 5` m for a slide) and back, in reverse if that would collide. */
export async function expectJointMoves(harness: BridgeHarness, radians: number): Promise<void> {
  const { description, snapshot } = harness.state.machine;

  for (const [joint, { id, kind, drive }] of description.joints.entries()) {
    if (drive !== "servo") continue;
    const [unit, travel] = kind === "hinge" ? ["rad", radians] : ["m", radians / 5];
    const buildMove = (offset: number) => ({
      command: "set_position_target",
      target: id,
      value: snapshot.setpoints[joint] + offset,
      unit,
    });

    await expectVerified(harness, { steps: [buildMove(travel), buildMove(0)] }).catch((error) => {
      expect(error.message).toMatch(/^Refused as contact/);
      return expectVerified(harness, { steps: [buildMove(-travel), buildMove(0)] });
    });
  }
}

/** Moves the tool 3 cm along each axis, and checks the observed position. */
export async function expectCartesianMoves(harness: BridgeHarness): Promise<void> {
  const [x, y, z] = (await getObservation(harness)).tool.position;
  const shiftTowardsOrigin = (value: number) => value - 0.03 * (Math.sign(Math.round(value * 100)) || 1);

  for (const [position, path] of [
    [[x, y, z + 0.03], "joint"],
    [[shiftTowardsOrigin(x), y, z + 0.03], "line"],
    [[shiftTowardsOrigin(x), shiftTowardsOrigin(y), z], "line"],
  ]) {
    await expectVerified(harness, { command: "move_to_pose", position, path });
    expect((await getObservation(harness)).tool.position).toEqual(position.map((value) => expect.closeTo(value, 2)));
  }
}

/** Moves the gripper to both ends of its range, and expects over 80% of that travel. */
export async function expectGripperTravel(harness: BridgeHarness): Promise<void> {
  const { id, kind, range } = harness.state.machine.description.joints.find(({ drive }) => drive === "gripper");
  const openings: number[] = [];

  for (const value of [range[1], range[0], range[1]]) {
    await expectVerified(harness, { command: "set_gripper", value, unit: kind === "slide" ? "m" : "rad" });
    openings.push((await getObservation(harness)).entities.find((entity) => entity.id === id).pos);
  }
  expect(openings[2] - openings[1]).toBeGreaterThan(0.8 * (range[1] - range[0]));
}

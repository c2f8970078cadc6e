import { mujocoAdapter } from "../../adapters/mujoco/adapter.js";
import { hashModel } from "../../src/device/model.js";
import { isDriven } from "../../src/events/joints.js";
import { AGENT, BridgeHarness, expectOk, type HarnessOptions, type OpenedModel } from "./bridge-harness.js";

/** A bundled MuJoCo model, or the one at a path, with a cell's additions. */
export async function openMujocoModel(model: string, options: Record<string, unknown> = {}): Promise<OpenedModel> {
  const packed = { ...(await mujocoAdapter.pack({ model, directory: ".", model_folders: [] })), options };
  return { hashed: hashModel(packed), device: await mujocoAdapter.open(packed) };
}

/** Limits so wide that only those that a test adds can be violated. */
export function buildWideLimits({ device }: OpenedModel, overrides: object = {}) {
  const driven = device.description.joints.filter(isDriven);
  const targets = driven.map(({ id, drive, range }) => {
    const [lo, hi] = range ?? [-Math.PI, Math.PI];
    const tolerance = drive === "gripper" ? 0.001 : 0;
    return [
      id,
      {
        pos_min: lo - tolerance,
        pos_max: hi + tolerance,
        vel_max: drive === "gripper" ? 0.3 : 1.5,
        force_max: 500,
        ...overrides,
      },
    ];
  });

  const hasGripper = driven.some(({ drive }) => drive === "gripper");
  const allowed_commands = [
    "set_position_target" as const,
    "move_to_pose" as const,
    ...(hasGripper ? ["set_gripper" as const] : []),
  ];
  return { allowed_commands, targets: Object.fromEntries(targets) };
}

export const PART_POSITION = [0.5, 0.1, 0.12];
export const buildPoseCommand = (x: number, y: number, z: number, overrides: object = {}) => ({
  command: "move_to_pose",
  position: [x, y, z],
  ...overrides,
});
export const buildGripperCommand = (value: number) => ({ command: "set_gripper", value, unit: "m" });

const TABLE_SCENE = {
  objects: {
    table: { shape: "box", size: [0.6, 0.9, 0.1], position: [0.55, 0, 0.05] },
    part: { shape: "box", size: [0.04, 0.04, 0.04], position: PART_POSITION, free: true },
    post: { shape: "cylinder", radius: 0.03, height: 0.9, position: [-0.05, 0.42, 0.45] },
  },
};
export const TABLE_CONTACTS = {
  allowed: [
    ["gripper", "part"],
    ["part", "table"],
  ] as [string, string][],
  force_max: 100,
};

let tableScene: Promise<OpenedModel> | undefined;

/** arm6 at a table, with a loose part on it and a post beside it. */
export function openTableScene(): Promise<OpenedModel> {
  tableScene ??= openMujocoModel("arm6", TABLE_SCENE);
  return tableScene;
}

export async function startTableHarness(
  envelope: HarnessOptions["envelope"] = {},
  options: HarnessOptions = {},
): Promise<BridgeHarness> {
  const opened = await openTableScene();
  return BridgeHarness.start({
    opened,
    envelope: { ...buildWideLimits(opened), contacts: TABLE_CONTACTS, ...envelope },
    ...options,
  });
}

export async function getObservation(harness: BridgeHarness) {
  return expectOk(await harness.callGate("observe", AGENT));
}

export const PICK_COMMANDS = [
  buildPoseCommand(0.5, 0.1, 0.25),
  buildPoseCommand(0.5, 0.1, 0.125, { path: "line" }),
  buildGripperCommand(0),
  buildPoseCommand(0.5, 0.1, 0.25, { path: "line" }),
];
export const PLACE_COMMANDS = [
  buildPoseCommand(0.5, -0.2, 0.25),
  buildPoseCommand(0.5, -0.2, 0.126, { path: "line" }),
  buildGripperCommand(0.08),
  buildPoseCommand(0.5, -0.2, 0.25, { path: "line" }),
];

import { describe, expect, test } from "vitest";
import { describeStartViolation, validateEnvelope } from "../../../src/envelope/validation.js";
import type { Description, Joint, Readings } from "../../../src/events/description.js";
import { OBSERVE_ONLY } from "../../../src/events/envelope.js";
import { takeSnapshot } from "../../../src/runner/snapshots.js";
import { buildEnvelope, type HarnessOptions } from "../../support/bridge-harness.js";
import { buildGantryOptions, createGantry, SLIDE_LIMITS } from "../../support/gantry.js";
import { buildLatheOptions, createLathe, TOOL_LIMITS } from "../../support/lathe.js";

type Keys = HarnessOptions["envelope"];
const BALL = { keep: "out", sphere: { center: [1, 1, 1], radius: 0.1 } } as const;
const BOX = { x: [-1, 1], y: [-1, 1], z: [-1, 1] } as NonNullable<Keys>["workspace"];

/** Returns each issue as its path and its message. */
function listIssues(
  { opened, envelope }: ReturnType<typeof buildGantryOptions | typeof buildLatheOptions>,
  home: Partial<Readings> = {},
) {
  const { description, device } = opened;
  const { readings } = takeSnapshot(device.createSimulator(), 0);

  return validateEnvelope(buildEnvelope(description, envelope), description, { ...readings, ...home }).map((issue) => {
    expect(issue.structural).toBe(false);
    return `${issue.path.join("/")} ${issue.message}`;
  });
}

const mergeTargets = (more: object) => ({ targets: { ...buildGantryOptions().envelope.targets, ...more } });

function overrideJoint(id: string, changes: Partial<Joint>): Partial<Description> {
  return {
    joints: createGantry().description.joints.map((joint) => (joint.id === id ? { ...joint, ...changes } : joint)),
  };
}

describe("an envelope for a machine that moves", () => {
  test("is valid when everything that it names is there and can be measured", () => {
    const keys = {
      workspace: BOX,
      tool_speed_max: 1,
      zones: { post: { ...BALL, exempt: ["gripper"] }, door: BALL },
      clearance: { min: 0.01, exempt: ["part"] },
      contacts: { allowed: [["hand", "wall"]], force_max: 5 },
    };
    expect(listIssues(buildGantryOptions(keys as Keys))).toEqual([]);
  });

  test("is invalid for a machine whose contacts cannot all be measured", () => {
    const { opened, envelope } = buildGantryOptions();
    const description: Description = { ...opened.description, unmeasured: ["contact"] };

    expect(listIssues({ opened: { ...opened, description }, envelope })).toEqual([
      "contacts cannot be checked against the model's deformable bodies. Remove those, or only observe it",
    ]);
  });

  test("is always valid if it only observes", () => {
    expect(validateEnvelope(OBSERVE_ONLY, createGantry().description, {} as Readings)).toEqual([]);
  });

  test("must list every servo, and nothing but joints", () => {
    const targets = { y: SLIDE_LIMITS, elbow: SLIDE_LIMITS, cutter: TOOL_LIMITS };

    expect(listIssues(buildGantryOptions({ targets, allowed_commands: ["set_position_target"] }))).toEqual([
      "targets/elbow is not a joint of the model. Its servos are: x, y, z",
      "targets/cutter has a tool's limits, and the model has no tools",
      "targets must list every joint that can be moved, and lacks x, z",
    ]);
    expect(listIssues(buildGantryOptions({}, { joints: [] }))[0]).toMatch(/Its servos are: none$/);
  });

  test.each([
    ["none", "has no actuator"],
    ["other", "is driven by an actuator that is not a position servo"],
  ] as const)("cannot list a joint whose drive is %s", (drive, cause) => {
    expect(listIssues(buildGantryOptions({}, overrideJoint("y", { drive })))).toEqual([
      `targets/y cannot be a target: the joint y ${cause}`,
    ]);
  });

  test("may pass a joint's own range by 0.002 and no more, unless that is unlimited", () => {
    const buildTargets = (pos_max: number) => mergeTargets({ y: { ...SLIDE_LIMITS, pos_min: -pos_max, pos_max } });
    const cause = "is beyond what the joint y and its servo allow, -2 to 2 m";

    expect(listIssues(buildGantryOptions(buildTargets(2.002)))).toEqual([]);
    expect(listIssues(buildGantryOptions(buildTargets(2.003)))).toEqual([
      `targets/y/pos_min ${cause}`,
      `targets/y/pos_max ${cause}`,
    ]);
    expect(listIssues(buildGantryOptions(buildTargets(99), overrideJoint("y", { range: null })))).toEqual([]);
  });

  test("must include the starting pose", () => {
    expect(listIssues(buildGantryOptions(), { pos: [0, 1.5, 0, 0] })).toEqual([
      "targets/y excludes the starting pose, where the position of y is 1.5 m, outside its limits, -1 to 1 m",
    ]);
    expect(listIssues(buildGantryOptions({ workspace: BOX }), { points: [0, 0, 0, 0, 0, 2] })).toEqual([
      "workspace excludes the starting pose, where the position of tool_z is 2 m, outside the workspace, -1 to 1 m",
    ]);
  });

  test("cannot limit tracked points or geometry that the model does not have", () => {
    const bare = { points: [], scene: undefined, tool: undefined };
    const plain: Keys = { allowed_commands: ["set_position_target"] };
    const keys = {
      workspace: BOX,
      tool_speed_max: 1,
      zones: { post: BALL },
      clearance: { min: 0.01 },
      contacts: { allowed: [], force_max: 5 },
    };

    expect(listIssues(buildGantryOptions(plain, bare))).toEqual([]);
    expect(listIssues(buildGantryOptions(keys as Keys, bare))).toEqual([
      "allowed_commands has move_to_pose, but the model has no tool point on an arm",
      "workspace cannot be checked: the model has no tracked point (a named site that moves)",
      "tool_speed_max cannot be checked: the model has no tracked point",
      "zones cannot be checked: this simulator reports no geometry",
      "clearance cannot be checked: this simulator reports no geometry",
      "contacts cannot be checked: this simulator reports no geometry",
    ]);
  });

  test("can allow set_gripper only with a gripper that it lists", () => {
    const { grip: _, ...targets } = buildGantryOptions().envelope.targets;

    expect(listIssues(buildGantryOptions({ targets }))).toEqual([
      "allowed_commands has set_gripper, but `targets` does not list grip",
    ]);
    expect(listIssues(buildGantryOptions({}, overrideJoint("grip", { drive: "servo" })))).toEqual([
      "allowed_commands has set_gripper, but the model has no gripper",
    ]);
  });

  test("may name only bodies that exist", () => {
    const keys = {
      zones: { post: { ...BALL, exempt: ["hand", "foot"] } },
      clearance: { min: 0.01, exempt: ["floor"] },
      contacts: {
        allowed: [
          ["lid", "jar"],
          ["lid", "wall"],
        ],
        force_max: 5,
      },
    };
    const known = "and the model's bodies are: wall, hand, part";

    expect(listIssues(buildGantryOptions(keys as Keys))).toEqual([
      `zones/post/exempt names foot, ${known}`,
      `clearance/exempt names floor, ${known}`,
      `contacts/allowed names lid, jar, ${known}`,
    ]);
  });

  test.each([
    [50, []],
    [51, ["targets/y/force_max cannot be checked: test cannot measure force, and caps it only at 51"]],
    [null, ["targets/y/force_max cannot be checked: test cannot measure force, and does not cap it"]],
  ])("can limit a force that is not measured to 50 only if the engine does: a cap of %s", (force_limit, expected) => {
    const { joints } = createGantry().description;
    const capped = joints.map((joint) => ({ ...joint, force_limit: joint.id === "y" ? force_limit : 1 }));

    expect(listIssues(buildGantryOptions({}, { joints: capped, unmeasured: ["force"] }))).toEqual(expected);
  });
});

describe("an envelope for a free-running machine", () => {
  test("is valid when it lists every tool around its offset, even an unknown one", () => {
    const keys = { observe_only: false, workspace: undefined };

    expect(listIssues(buildLatheOptions({}, keys), { offsets: [30, null] })).toEqual([]);
    expect(listIssues(buildLatheOptions(), { offsets: undefined })).toEqual([]);
  });

  test("must list every tool with a tool's limits, and nothing else", () => {
    const three = createLathe({ tools: ["drill", "cutter", "reamer"] });
    const { envelope } = buildLatheOptions({}, { targets: { drill: SLIDE_LIMITS, saw: TOOL_LIMITS }, workspace: BOX });

    expect(listIssues({ opened: three, envelope })).toEqual([
      "targets/drill is a tool, and needs offset_min, offset_max, step_max and min_gap_s",
      "targets/saw is not a tool of the model. Its tools are: drill, cutter, reamer",
      "targets must list every tool, and lacks cutter, reamer",
      "workspace cannot be checked: a tool offset moves nothing",
    ]);
  });

  test("must include the starting offsets", () => {
    expect(listIssues(buildLatheOptions(), { offsets: [0, 31] })).toEqual([
      "targets/cutter excludes the starting offset, 31 um",
    ]);
  });

  test("cannot be given to one with no tools", () => {
    expect(listIssues({ ...buildLatheOptions(), opened: createLathe({ tools: undefined }) })).toEqual([
      "targets cannot be given: this test source can only be observed, so leave its envelope out",
    ]);
  });
});

test.each([
  ["zone", "zones/post excludes the starting pose, where it is so"],
  ["clearance", "clearance excludes the starting pose, where it is so"],
  [
    "contact",
    'contacts excludes the starting pose, where it is so. Add `exclude: [["hand","wall"]]` beside `model` if the two ' +
      "overlap, or list them under `contacts.allowed`",
  ],
] as const)("a %s limit that the starting pose breaks is shown at its path in the envelope", (code, text) => {
  const { path, message: cause } = describeStartViolation({
    code,
    part: "post",
    bodies: ["wall", "hand"],
    message: "it is so",
  });

  expect(`${path.join("/")} ${cause}`).toBe(text);
});

import { describe, expect, test } from "vitest";
import { Monitor } from "../../../src/envelope/monitor.js";
import { describeDevice } from "../../../src/runner/snapshots.js";
import { buildEnvelope, JOINT_LIMITS } from "../../support/bridge-harness.js";
import { buildBoom, openScene, previewTurn, type SceneOptions } from "../../support/monitored-model.js";

const FILTERED = 'contype="1" conaffinity="0"';
const VISUAL = 'contype="0" conaffinity="0"';
const ARM = buildBoom("arm", "0 0 1");
const POST_GEOM = 'type="box" size=".02 .02 .3" pos=".3 .3 1"';
const buildPost = (attributes = "") => `<body name="post"><geom ${POST_GEOM} ${attributes}/></body>`;
const buildZone = (zone: object) => ({ envelope: { zones: { area: { keep: "out", ...zone } } } });

const getVerdict = async (worldbody: string, options?: SceneOptions, value = 1.5, target = "arm") =>
  (await previewTurn(worldbody, target, value, options)).verdict;

describe("an obstacle stops the arm", () => {
  test.each([
    ["in another layer under the arm's root", `<body>${ARM}${buildPost('contype="4" conaffinity="4"')}</body>`, ""],
    ["under a mocap root", `<body mocap="true">${ARM}${buildPost()}</body>`, ""],
    [
      "that the model excludes",
      `<body>${ARM}${buildPost()}</body>`,
      '<contact><exclude body1="arm" body2="post"/></contact>',
    ],
    ["with a negative gap", ARM + buildPost('gap="-0.2"'), ""],
    [
      "that is a distant shape of the arm's own base",
      `<body name="post">${ARM}<geom ${POST_GEOM} contype="4" conaffinity="4"/></body>`,
      "",
    ],
  ])("%s", async (_, worldbody, header) => {
    expect(await getVerdict(worldbody, { header })).toBe("contact arm post");
    expect(await getVerdict(worldbody, { header }, 0.5)).toBe("accepted");
  });

  test("but not one that the cell excludes, or one that is only drawn", async () => {
    expect(await getVerdict(ARM + buildPost(), { additions: { exclude: [["post", "arm"]] } })).toBe("accepted");
    expect(await getVerdict(ARM + buildPost(VISUAL))).toBe("accepted");
  });

  test("even if they may touch, when the engine would let one pass through the other", async () => {
    const envelope = { contacts: { allowed: [["arm", "post"]], force_max: 1e6 } };

    expect(await getVerdict(`<body>${ARM}${buildPost('contype="4" conaffinity="4"')}</body>`, { envelope })).toBe(
      "contact arm post",
    );
  });

  test("that is a height field, only where it is high", async () => {
    const header =
      '<asset><hfield name="ground" nrow="2" ncol="5" size="1 1 1.2 .1" elevation="1 0 0 0 0  1 0 0 0 0"/></asset>';
    const worldbody = `${buildBoom("arm", "-.1 0 1")}<geom name="ground" type="hfield" hfield="ground"/>`;

    expect(await getVerdict(worldbody, { header })).toBe("accepted");
    expect(await getVerdict(worldbody, { header }, 3)).toBe("contact arm ground");
  });
});

describe("an arm that folds onto itself", () => {
  const buildFoldingArm = (attributes: string) =>
    buildBoom(
      "arm",
      "0 0 1",
      attributes,
      buildBoom("elbow", ".5 0 .05", attributes, buildBoom("wrist", ".1 .2 -.05", attributes)),
    );

  test("is refused though the model filters all of its contacts", async () => {
    expect(await getVerdict(buildFoldingArm(FILTERED), {}, -2.4, "wrist")).toBe("contact arm wrist");
  });

  test("is accepted if the model names the pair", async () => {
    const header = '<contact><exclude body1="arm" body2="wrist"/></contact>';

    expect(await getVerdict(buildFoldingArm(FILTERED), { header }, -2.4, "wrist")).toBe("accepted");
  });

  test("is accepted if the pair is filtered and overlaps at home", async () => {
    const worldbody = buildBoom(
      "arm",
      "0 0 1",
      FILTERED,
      buildBoom("elbow", ".5 0 0", FILTERED, buildBoom("wrist", "0 0 0", FILTERED)),
    );

    expect(await getVerdict(worldbody, {}, 1, "wrist")).toBe("accepted");
  });
});

describe("a second arm is an obstacle", () => {
  const buildArms = (height: number) =>
    buildBoom("arm", "0 0 1", FILTERED) + buildBoom("other", `0 .4 ${height}`, FILTERED);
  const buildTorso = (arms: string) => buildBoom("torso", "0 0 0", FILTERED, arms);
  const header = '<contact><exclude body1="arm" body2="other"/></contact>';

  test.each([buildArms(1), buildTorso(buildArms(1))])("whatever the model excludes", async (worldbody) => {
    expect(await getVerdict(worldbody, { header }, 1.8)).toBe("contact arm other");
  });

  test.each([buildArms(1.1), buildTorso(buildArms(1.1))])("for clearance", async (worldbody) => {
    expect(await getVerdict(worldbody, { envelope: { clearance: { min: 0.059 } } }, 1.8)).toBe("accepted");
    expect(await getVerdict(worldbody, { envelope: { clearance: { min: 0.061 } } }, 1.8)).toBe("clearance arm other");
  });
});

describe("a link is checked", () => {
  const tipZone = buildZone({ sphere: { center: [0, 0.5, 1], radius: 0.005 } });
  const buildShapelessArm = (children: string) =>
    `<body name="arm" pos="0 0 1"><joint name="arm" axis="0 0 1" armature=".1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>${children}</body>`;

  test("by its visual shapes if it has no others", async () => {
    expect(await getVerdict(buildBoom("arm", "0 0 1", VISUAL), tipZone, 2)).toBe("zone arm");
    expect(await getVerdict(buildBoom("arm", "0 0 1", VISUAL) + buildPost())).toBe("contact arm post");
  });

  test("by its origin and tracked points if it has no shapes", async () => {
    expect(await getVerdict(buildShapelessArm('<site name="tip" pos=".5 0 0"/>'), tipZone, 2)).toBe("zone arm");
    expect(await getVerdict(buildShapelessArm('<body name="tip" pos=".5 0 0"/>'), tipZone, 2)).toBe("zone tip");
  });

  test("by its whole mesh, whatever maxhullvert leaves out", async () => {
    const ring = Array.from(
      { length: 12 },
      (_, index) => `0 ${0.4 * Math.cos(index / 2)} ${0.4 * Math.sin(index / 2)}`,
    );
    const header = `<asset><mesh name="cone" maxhullvert="4" vertex="${ring.join(" ")} .1 0 0 -.1 0 0"/></asset>`;
    const worldbody = buildShapelessArm('<geom type="mesh" mesh="cone"/>');
    const points = Array.from({ length: 12 }, (_, index) => [
      0,
      0.39 * Math.cos(index / 2),
      1 + 0.39 * Math.sin(index / 2),
    ]);

    for (const center of points.slice(0, 5)) {
      expect(await getVerdict(worldbody, { header, ...buildZone({ sphere: { center, radius: 0.001 } }) })).not.toBe(
        "accepted",
      );
    }
  });
});

describe("with a step of 20 ms, in which the tip moves 5 cm", () => {
  const header = '<option timestep="0.02"/>';
  const thinArm = buildBoom("arm", "0 0 1", "", '<site name="tip" pos=".5 0 0"/>').replace('size=".02"', 'size=".001"');

  test.each([2.8, 2.85, 2.9, 2.95])("a thin zone is not jumped on the way to %d rad", async (value) => {
    const curtain = buildZone({ box: { min: [-0.0002, 0.45, 0.9], max: [0.0002, 0.6, 1.1] } });

    expect(await getVerdict(thinArm, { header, ...curtain }, value)).toBe("zone arm");
  });

  test.each([2.8, 2.85, 2.9, 2.95])("margins on the way to %d rad are lower bounds", async (value) => {
    const { envelope } = buildZone({ sphere: { center: [0, 0.6, 1], radius: 0.049 } });
    const workspace = { x: [-1, 1], y: [-1, 0.51], z: [0, 2] };
    const { margins } = await previewTurn(thinArm, "arm", value, { header, envelope: { ...envelope, workspace } });
    const getMargin = (name: string) => margins.find(({ part }) => part === name)?.margin;

    expect(getMargin("area")).toBeLessThanOrEqual(0.05);
    expect(getMargin("area")).toBeGreaterThan(0.045);
    expect(getMargin("tip_y")).toBeLessThanOrEqual(0.01);
    expect(getMargin("tip_y")).toBeGreaterThan(0.009);
  });
});

describe("a loose object that the arm pushes", () => {
  const table = { shape: "box", size: [2, 2, 0.1], position: [0, 0, 0.9] } as const;
  const block = { shape: "box", size: [0.1, 0.1, 0.1], position: [0.4, 0.15, 1], free: true, mass: 0.2 } as const;
  const contacts = { allowed: [["arm", "block"]], force_max: 1000 };
  const push = (limits: object, objects = {}) =>
    getVerdict(
      ARM,
      { additions: { objects: { table, block, ...objects } } as never, envelope: { contacts, ...limits } },
      0.4,
    );

  test("may slide on what it rested on", async () => {
    expect(await push({})).toBe("accepted");
  });

  test("is bound by zones, contacts and object_speed_max", async () => {
    const wall = { shape: "box", size: [1, 0.02, 0.2], position: [0.4, 0.26, 1.05] };

    expect(await push(buildZone({ plane: { point: [0, 0.25, 0], normal: [0, 1, 0] } }).envelope)).toBe("zone block");
    expect(await push({}, { wall })).toBe("contact block wall");
    expect(await push({ object_speed_max: 0.05 })).toBe("object_speed block");
  });
});

test("measuring between steps changes no bit of the state", async () => {
  const { device, hashed } = await openScene(`${ARM}<body pos="2 0 3"><freejoint/><geom size=".1"/></body>`);
  const description = describeDevice(device, hashed);
  const envelope = buildEnvelope(description, { targets: { arm: JOINT_LIMITS } });
  const [plain, measured] = [device.createSimulator(), device.createSimulator()];
  const monitor = new Monitor(envelope, description, measured);

  for (let step = 1; step <= 200; step++) {
    for (const simulator of [plain, measured]) {
      simulator.setpoints[0] = step / 200;
      simulator.step();
    }
    monitor.checkStep(step);
    measured.scene?.updatePoses(0.3);
    measured.scene?.updatePoses();
  }
  expect(measured.save()).toEqual(plain.save());
});

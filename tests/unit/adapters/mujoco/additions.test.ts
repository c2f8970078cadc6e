import { describe, expect, it } from "vitest";
import { hashModel } from "../../../../src/device/model.js";
import { compileTestModel, getTestModelPath, packTestModel, writeFiles } from "../../../support/models.js";

const MOTORS = getTestModelPath("motors/arm.xml");
const part = { shape: "box", size: [0.04, 0.04, 0.06], position: [0.4, 0.3, 0.03], free: true, mass: 0.2 };
const table = { shape: "plane", position: [0, 0, 0] };

describe("what a cell adds to a model", () => {
  it("changes the model's hash, each key of it", () => {
    const additions = [
      {},
      { servos: { elbow: { kp: 900 } } },
      { servos: { elbow: { kp: 901 } } },
      { home: { elbow: 1 } },
      { tool: { link: "hand" } },
      { objects: { part } },
      { exclude: [["base", "forearm"]] },
    ];
    const hashes = additions.map((each) => hashModel(packTestModel("arm6", each).model).sha256);

    expect(new Set(hashes).size).toBe(additions.length);
  });

  it("compiles the same in whatever order it is written, since the hash does not tell", async () => {
    const one = await compileTestModel("arm7", { objects: { table, part }, servos: { joint_2: {}, joint_1: {} } });
    const other = await compileTestModel("arm7", { objects: { part, table }, servos: { joint_1: {}, joint_2: {} } });

    expect([one.listNames("link"), one.listNames("actuator")]).toEqual([
      other.listNames("link"),
      other.listNames("actuator"),
    ]);
  });

  it("puts a free object where it was asked for, and leaves the model's keyframe as it was", async () => {
    const { model, data, readField } = await compileTestModel("arm6", { objects: { part } });

    expect(readField(data.xpos, "link", "part", 3)).toEqual(part.position);
    expect(readField(model.body_mass, "link", "part")).toEqual([0.2]);
    expect([...model.geom_size.subarray(-3)]).toEqual([0.02, 0.02, 0.03]);
    expect(readField(data.qpos, "joint", "elbow")).toEqual([1.5708]);
  });

  it("makes objects solid, whatever the model's defaults are", async () => {
    const path = writeFiles({
      "m.xml": '<mujoco><default><geom contype="0" conaffinity="0" fromto="0 0 0 1 1 1"/></default></mujoco>',
    });
    const ball = { shape: "sphere", radius: 0.05, position: [0, 0, 0.2], free: true };
    const { mujoco, model, data, readField } = await compileTestModel(path, { objects: { table, ball } });
    for (let step = 0; step < 500; step++) mujoco.mj_step(model, data);

    expect(readField(data.xpos, "link", "ball", 3)[2]).toBeCloseTo(0.05, 2);
  });

  it("replaces a torque motor by a servo of the same name and strength", async () => {
    const { model, readField } = await compileTestModel(MOTORS, {
      servos: { shoulder: { kp: 700, kv: 30 }, elbow: { force_limit: 9 } },
    });

    expect(readField(model.actuator_biasprm, "actuator", "m2", 10).slice(0, 3)).toEqual([0, -700, -30]);
    expect(readField(model.actuator_forcerange, "actuator", "m2", 2)).toEqual([-60, 60]);
    expect(readField(model.actuator_forcerange, "actuator", "m3", 2)).toEqual([-9, 9]);
    expect([model.nactuator, model.nsensor]).toEqual([4, 1]);
  });

  it("sets the starting pose by joint, with coupled joints and controls to match", async () => {
    const { data, readField } = await compileTestModel("arm6", { home: { elbow: 1, right_finger: 0.01 } });

    expect([...data.qpos]).toEqual([0, -1.5708, 1, -1.5708, -1.5708, 0, 0.01, 0.01]);
    expect(readField(data.ctrl, "actuator", "gripper")[0]).toBeCloseTo(0.01, 12);
  });

  it("sets the starting pose by keyframe", async () => {
    const { data } = await compileTestModel(getTestModelPath("gantry/gantry.xml"), { home: "ready" });

    expect([...data.qpos]).toEqual([0, 0.05, -0.15]);
  });

  it("moves the tool point", async () => {
    const { data, listNames, readField } = await compileTestModel("arm6", {
      tool: { link: "hand", offset: [0, 0, 0.2] },
    });

    expect(listNames("site")).toEqual(["tool"]);
    expect(readField(data.xpos, "link", "hand", 3)[2] - data.site_xpos[2]).toBeCloseTo(0.2, 6);
  });

  it("finds links by their ids, and excludes them from contact", async () => {
    const gantry = getTestModelPath("gantry/gantry.xml");
    const tool = { link: "body_3" };

    expect((await compileTestModel(gantry, { tool })).data.ncon).toBeGreaterThan(0);
    expect((await compileTestModel(gantry, { exclude: [["rail", "carriage"]] })).data.ncon).toBe(0);
  });

  it.each([
    [
      { servos: { knee: {} } },
      /`servos\.knee` names knee, which is no joint.*are: joint_1, yaw, shoulder, elbow, wrist/,
    ],
    [{ servos: { joint_1: {} } }, /`servos\.joint_1` must be a hinge or a slide/],
    [{ home: { elbow: 90 } }, /`home\.elbow` is 90, but the joint's range is -2\.6\d* to 2\.6\d* rad/],
    [{ home: "rest" }, /`home` names rest, which is no keyframe.*none/],
    [{ tool: "tcp" }, /`tool` names tcp, which is no site/],
    [{ exclude: [["post", "arm"]] }, /`exclude\.0` names arm, which is no link/],
    [{ objects: { cube: part } }, /`objects\.cube` has the name of one of the model's links/],
  ])("is refused, naming the key, for %j", async (additions, message) => {
    await expect(compileTestModel(MOTORS, additions)).rejects.toThrow(message);
  });
});

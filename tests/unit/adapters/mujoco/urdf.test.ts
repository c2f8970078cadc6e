import { readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { readNames } from "../../../../adapters/mujoco/compiled-model.js";
import { compileTestModel, packTestModel, REACH_URDF, writeFiles } from "../../../support/models.js";

const matchCloseTo = (values: Iterable<number>, digits = 9) =>
  Array.from(values, (value) => expect.closeTo(value, digits));
const POSE = { pan: 0.3, lift: -0.7, elbow: 1.1, roll: 4, pitch: 0.5, twist: -2, left_finger: 0.02 };

describe("a URDF", () => {
  let reach: Awaited<ReturnType<typeof compileTestModel>>;
  beforeAll(async () => {
    reach = await compileTestModel(REACH_URDF, { home: POSE });
  });

  it("has its links and inertias where MuJoCo's own reader puts them", () => {
    const { mujoco, model, data, listNames, readField } = reach;
    const urdfWithoutShapes = readFileSync(REACH_URDF, "utf8")
      .replace(/^.*?(?=<robot)/s, "")
      .replaceAll(/<(visual|collision)>.*?<\/\1>|<mimic [^>]*>/gs, "")
      .replace("<material", '<mujoco><compiler fusestatic="false" boundmass="1e-6" boundinertia="1e-9"/></mujoco>$&');
    const referenceModel = mujoco.MjModel.from_xml_string(urdfWithoutShapes);
    const referenceData = new mujoco.MjData(referenceModel);
    referenceData.qpos.set(readNames(referenceModel, "joint").map((joint) => readField(data.qpos, "joint", joint)[0]));
    mujoco.mj_forward(referenceModel, referenceData);

    expect(readNames(referenceModel, "link")).toEqual(listNames("link"));
    expect([...data.xpos]).toEqual(matchCloseTo(referenceData.xpos));
    expect([...data.xmat]).toEqual(matchCloseTo(referenceData.xmat));
    expect(readField(model.body_inertia, "link", "turret", 3)).toEqual(
      matchCloseTo(readField(referenceModel.body_inertia, "link", "turret", 3)),
    );
    expect(readField(data.ximat, "link", "turret", 9).map(Math.abs)).toEqual(
      matchCloseTo(readField(referenceData.ximat, "link", "turret", 9).map(Math.abs), 5),
    );
  });

  it("gets a servo, as strong as its effort, on every joint that mimics no other", () => {
    const { model, listNames, readField } = reach;

    expect(listNames("actuator").sort()).toEqual(Object.keys(POSE).sort());
    expect(readField(model.actuator_forcerange, "actuator", "elbow", 2)).toEqual([-50, 50]);
    expect(readField(model.actuator_forcerange, "actuator", "pitch", 2)).toEqual([0, 0]);
  });

  it("has its mimic joints follow, whatever limits they state", () => {
    const { mujoco, model, data, listNames, readField } = reach;
    expect(readField(data.qpos, "joint", "right_finger")).toEqual([-0.02]);

    const moving = new mujoco.MjData(model);
    mujoco.mj_resetDataKeyframe(model, moving, 0);
    moving.ctrl[listNames("actuator").indexOf("left_finger")] = 0.03;
    for (let step = 0; step < 300; step++) mujoco.mj_step(model, moving);
    expect(readField(moving.qpos, "joint", "right_finger")).toEqual(matchCloseTo([-0.03], 3));
  });

  it("collides with its collision meshes, though visual ones have the same names", () => {
    const { model, readField } = reach;
    const getHalfExtents = (link: string) => {
      const [geom] = readField(model.body_geomadr, "link", link);
      return [...model.geom_aabb.subarray(6 * geom + 3, 6 * geom + 6)].sort();
    };

    expect(getHalfExtents("forearm")).toEqual(matchCloseTo([0.03, 0.03, 0.15], 6));
    expect(getHalfExtents("base_link")).toEqual(matchCloseTo([0.07, 0.07, 0.1], 6));
  });

  it("draws a link's collision shape where its visual mesh cannot be read", async () => {
    const { model, readField } = await compileTestModel(REACH_URDF, {}, { visuals: true });
    const getGeomGroups = (link: string) => {
      const [[first], [count]] = [
        readField(model.body_geomadr, "link", link),
        readField(model.body_geomnum, "link", link),
      ];
      return [...model.geom_group.subarray(first, first + count)];
    };

    expect(packTestModel(REACH_URDF).urdf?.skippedMeshes).toEqual([
      "package://reach_description/meshes/visual/base.dae",
    ]);
    expect(getGeomGroups("base_link")).toEqual([2]);
    expect(getGeomGroups("forearm")).toEqual([3, 2]);
  });

  const writeUrdfWithCollada = (dae: string) =>
    writeFiles({
      "r.urdf":
        '<robot><link name="a"><collision><geometry><mesh filename="a.dae"/></geometry></collision></link></robot>',
      "a.dae": dae,
    });
  const COLLADA = `<COLLADA><asset><unit meter="0.01"/><up_axis>Y_UP</up_axis></asset>
    <library_geometries><geometry id="g"><mesh>
      <source id="p"><float_array>0 0 0 1 0 0 0 1 0 0 0 1</float_array></source>
      <vertices><input semantic="POSITION" source="#p"/></vertices>
    </mesh></geometry></library_geometries>
    <library_nodes><node id="n"><scale>10 20 30</scale><instance_geometry url="#g"/></node></library_nodes>
    <library_visual_scenes><visual_scene id="s"><node>
      <matrix>1 0 0 0  0 1 0 0  0 0 1 5  0 0 0 1</matrix><translate>100 0 0</translate><rotate>0 0 1 90</rotate>
      <instance_node url="#n"/>
    </node></visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#s"/></scene></COLLADA>`;

  it.each([
    ["my part.dae", "my%20part.dae"],
    ["100% #1.dae", "100% #1.dae"],
  ])("finds the mesh %s by a file: path that spells it %s", (name, spelled) => {
    const path = writeFiles({ "r.urdf": "", [name]: COLLADA });
    const mesh = `<mesh filename="file://${dirname(path)}/${spelled}"/>`;
    writeFileSync(path, `<robot><link name="a"><collision><geometry>${mesh}</geometry></collision></link></robot>`);

    expect(Object.keys(packTestModel(path).model.files).join()).toContain(name);
  });

  it("collides with the hull of a COLLADA mesh, placed by its nodes and its unit", async () => {
    const { model, data } = await compileTestModel(writeUrdfWithCollada(COLLADA));
    const corners = [0, 1, 2, 3].map((corner) =>
      [0, 1, 2].map((row) =>
        [0, 1, 2].reduce(
          (sum, k) => sum + data.geom_xmat[3 * row + k] * model.mesh_vert[3 * corner + k],
          data.geom_xpos[row],
        ),
      ),
    );

    expect(corners.flat()).toEqual(matchCloseTo([1, 0, 0.05, 1, 0.1, 0.05, 0.8, 0, 0.05, 1, 0, 0.35], 6));
  });

  it.each([
    ['url="#g"', 'url="other.dae#g"', /a\.dae cannot be read: .*other\.dae#g, which is not in the file/],
    ['<instance_geometry url="#g"/>', '<instance_node url="#n"/>', /nested too deeply/],
    ["10 20 30", "10,5 20 30", /has no solid/],
    ["</COLLADA>", "", /unclosed tag/],
  ])("refuses a COLLADA mesh in which %s becomes %s", (good, bad, message) => {
    expect(() => packTestModel(writeUrdfWithCollada(COLLADA.replace(good, bad)))).toThrow(message);
  });

  const buildJointXml = (innerXml = "", type = "revolute", parent = "a") =>
    `<joint name="j" type="${type}"><parent link="${parent}"/><child link="b"/>${innerXml}</joint>`;
  const glb = '<collision><geometry><mesh filename="c.glb"/></geometry></collision>';

  it.each([
    [buildJointXml('<origin xyz="0,1 0 0"/>'), /r\.urdf:2: xyz of <origin> must be 3 numbers.*"0,1 0 0"/],
    [buildJointXml('<limit lower="" upper="1"/>'), /lower of <limit> must be a number/],
    [buildJointXml('<limit lower="1" upper="-1"/>'), /the joint j must have its lower limit below its upper/],
    [buildJointXml('<mimic joint="k"/>'), /no other moving joint k to mimic/],
    [buildJointXml("", "floating"), /the joint j is "floating"/],
    [buildJointXml("", "fixed", "c"), /names the link "c", which is not in the file/],
    [buildJointXml("", "fixed", "b"), /closes a loop/],
    [buildJointXml() + buildJointXml(), /gives the link b a second parent/],
    ["", /one root link, but has a, b/],
    ['<link name="a"/>', /two links named a/],
    ["<xacro:arm/>", /r\.urdf:2 uses xacro/],
    ['<link name="c">', /not well-formed XML/],
    [
      `${buildJointXml("", "fixed", "c")}<link name="c">${glb}</link>${buildJointXml().replace('"b"', '"c"')}`,
      /collision mesh c\.glb/,
    ],
  ])("is refused for %s", (text, message) => {
    const path = writeFiles({ "r.urdf": `<robot name="r"><link name="a"/><link name="b"/>\n${text}</robot>` });
    expect(() => packTestModel(path)).toThrow(message);
  });
});

import { describe, expect, it } from "vitest";
import { mujocoAdapter } from "../../../../adapters/mujoco/adapter.js";
import { KinematicModel } from "../../../../adapters/mujoco/kinematic-model.js";
import { hashModel } from "../../../../src/device/model.js";
import { compileTestModel, packTestModel, REACH_URDF } from "../../../support/models.js";
import { buildUrdfJoint, writeUrdf } from "../../../support/urdf.js";

const matchCloseTo = (values: Iterable<number>) => Array.from(values, (value) => expect.closeTo(value, 6));
const JOINT = buildUrdfJoint("j", "base");

it("a URDF keeps the model hash of release 0.1.0", () => {
  expect(hashModel(packTestModel(REACH_URDF).model).sha256).toBe(
    "2fd6aa442db59470fe5a11ba25da8077363bce48ddcb750c1709bc3b33ca6e0d",
  );
});

it("quat_xyzw places a joint, a shape and an inertia as the same rpy does", async () => {
  const compileWithRotation = (rotation: string) => {
    const link = `<inertial><origin ${rotation}/><mass value="1"/><inertia ixx="2" iyy="3" izz="4" ixy="0.5" ixz="0.2"/></inertial>
      <collision><origin ${rotation}/><geometry><capsule radius="0.1" length="1"/></geometry></collision>`;
    return compileTestModel(writeUrdf(buildUrdfJoint("j", "base", { origin: rotation, link })));
  };
  const actual = await compileWithRotation('quat_xyzw="1 1 1 1"');
  const expected = await compileWithRotation(`rpy="${Math.PI / 2} 0 ${Math.PI / 2}"`);

  for (const field of ["xmat", "geom_xmat", "cinert"])
    expect([...actual.data[field]]).toEqual(matchCloseTo(expected.data[field]));
  expect([...actual.model.geom_size]).toEqual([0.1, 0.5, 0]);
});

it("a chain of mimic joints composes its multipliers and offsets", async () => {
  const path = writeUrdf(
    buildUrdfJoint("j", "base", { limit: 'lower="0" upper="1"' }) +
      buildUrdfJoint("k", "j", { children: '<mimic joint="j" multiplier="-2" offset="0.5"/>' }) +
      buildUrdfJoint("l", "k", { children: '<mimic joint="k" multiplier="0.5" offset="0.125"/>' }),
  );
  const { model, data } = await compileTestModel(path, { home: { j: 0.5 } });

  expect([...model.jnt_range]).toEqual([0, 1, -1.5, 0.5, -0.625, 0.375]);
  expect([...data.qpos]).toEqual([0.5, -0.5, -0.125]);
});

it("joints whose names reduce to one identifier each get a servo", async () => {
  const { model } = packTestModel(writeUrdf(buildUrdfJoint("肩", "base") + buildUrdfJoint("肘", "肩")));

  expect((await mujocoAdapter.open(model)).description.joints).toMatchObject([{ drive: "servo" }, { drive: "servo" }]);
});

describe("markup that may change geometry or limits", () => {
  it.each([
    ['xyz="0.2 0 0"', 'xzy="0.2 0 0"', "attribute xzy of <origin>"],
    ['xyz="0.2 0 0"', 'quat="1 0 0 0"', "attribute quat of <origin>"],
    ['xyz="0.2 0 0"', 'rpy="0 0 0" quat_xyzw="0 0 0 1"', "both rpy and quat_xyzw"],
    ['xyz="0.2 0 0"', 'quat_xyzw="0 0 0 0"', "quat_xyzw of <origin> has length 0"],
    ["upper=", "uper=", "attribute uper of <limit>"],
    ["<limit", "<limits", "element <limits> in <joint>"],
    ["<axis", '<axis rpy="0 0 1"', "attribute rpy of <axis>"],
    ["<axis", '<origin xyz="1 0 0"/><axis', "<joint> has <origin> after <origin>"],
    ["<axis", '<safety_controller soft_upper="1"/><axis', "attribute soft_upper of <safety_controller>"],
    ["<axis", '<safety_controller soft_lower_limit="3"/><axis', "leave nothing of its range"],
    ["<collision>", '<collision scale="2">', "attribute scale of <collision>"],
    ["<collision>", '<origin xyz="1 0 0"/><collision>', "element <origin> in <link>"],
    ["collision>", "colision>", "element <colision> in <link>"],
    ["</geometry>", '<sphere radius="1"/></geometry>', "<geometry> has <sphere> after <box>"],
    ["<box", "<drake:ellipsoid", "element <drake:ellipsoid> in <geometry>"],
    ["<box", '<box scale="2 2 2"', "attribute scale of <box>"],
    ["</joint>", '</joint><Link name="x"/>', "element <Link> in <robot>"],
  ])("is refused by name when %s becomes %s", (valid, invalid, message) => {
    expect(() => packTestModel(writeUrdf(JOINT.replaceAll(valid, invalid)))).toThrow(message);
  });

  it("is refused under a version that does not define it, or that is unknown", () => {
    const rotated = buildUrdfJoint("j", "base", { origin: 'quat_xyzw="0 0 1 0"' });

    expect(() => packTestModel(writeUrdf(rotated, "1.0"))).toThrow('quat_xyzw needs version="1.1"');
    expect(() => packTestModel(writeUrdf(JOINT, "1.3"))).toThrow("version is 1.3; expected at most 1.2");
  });

  it("is refused for mimic joints in a cycle", () => {
    const joints =
      buildUrdfJoint("j", "base", { children: '<mimic joint="k"/>' }) +
      buildUrdfJoint("k", "j", { children: '<mimic joint="j"/>' });

    expect(() => packTestModel(writeUrdf(joints))).toThrow("<mimic> of the joint j leads into a cycle");
  });
});

it("other tools' markup changes nothing in the converted model", () => {
  const annotated = JOINT.replace(
    "<axis",
    '<calibration rising="0"/><dynamics D="1" mu_viscous="16"/><axis rpy="0 -0 0"',
  )
    .replace('type="revolute"', '$& dont_collapse="true"')
    .replace("<collision>", '<origin xyz="0 0 0"/><contact><stiffness value="1"/></contact><collision concave="no">')
    .replace("</collision>", "<drake:proximity_properties/>$&")
    .concat('<gazebo><pose/></gazebo><transmission><joint name="j"><role/></joint></transmission><ros2_control/>');
  const convert = (elements: string) => packTestModel(writeUrdf(elements)).model.files["r.urdf.xml"];

  expect(convert(annotated)).toEqual(convert(JOINT));
});

describe("a mesh", () => {
  const buildMeshLink = (file: string, element = "collision") =>
    buildUrdfJoint("j", "base", { link: `<${element}><geometry><mesh filename="${file}"/></geometry></${element}>` });

  async function readUpperCorner(path: string) {
    const [{ vertices }] = (await KinematicModel.load(packTestModel(path).model)).links.at(-1).solids;
    return [0, 1, 2].map((axis) => Math.max(...vertices.filter((_, index) => index % 3 === axis)));
  }

  const COLLADA = `<COLLADA><library_geometries><geometry id="g"><mesh><source id="p">
      <float_array id="a">9 9  0 9 0 0 9  1 9 0 0 9  0 9 2 0 9  0 9 0 3 9  9 9 9 9 9</float_array>
      <technique_common><accessor source="#a" offset="2" stride="5" count="4">
        <param name="X"/><param/><param name="Y"/><param name="Z"/></accessor></technique_common></source>
      <vertices><input semantic="POSITION" source="#p"/></vertices></mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="s"><node id="g"><instance_geometry url="#g"/></node></visual_scene>
    </library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>`;

  it.each(["collision", "visual"])(
    "in COLLADA, as a link's only %s shape, is read through its accessor",
    async (element) => {
      const path = writeUrdf(buildMeshLink("m.dae", element), "1.0", { "m.dae": COLLADA });

      expect(await readUpperCorner(path)).toEqual(matchCloseTo([1, 2, 3]));
    },
  );

  it.each([
    ['count="4"', 'count="6"', "count 6"],
    ['stride="5"', 'stride="3"', "stride 3"],
    ['name="X"', 'name="Z"', "expected X, Y and Z"],
    ["</library_geometries>", '<geometry id="g"/>$&', "more than one <geometry>"],
    ["<mesh>", '<asset><unit meter="0.01"/></asset>$&', "<unit> differs"],
    ["POSITION", "NORMAL", "has no <mesh> with POSITION"],
  ])("in COLLADA is refused when %s becomes %s", (valid, invalid, message) => {
    const path = writeUrdf(buildMeshLink("m.dae"), "1.0", { "m.dae": COLLADA.replace(valid, invalid) });

    expect(() => packTestModel(path)).toThrow(message);
  });

  it("in OBJ keeps the vertices and faces of all of its objects", async () => {
    const buildTetrahedron = (x: number) =>
      `o part${x}\nv ${x} 0 0\nv ${x + 1} 0 0\nv ${x} ${x + 1} 0\nv ${x} 0 1\nf -4 -2 -3\nf -4 -3 -1\nf -4 -1 -2\nf -3 -2 -1\n`;
    const path = writeUrdf(buildMeshLink("m.obj"), "1.0", { "m.obj": [0, 2, 4].map(buildTetrahedron).join("") });

    expect(await readUpperCorner(path)).toEqual([5, 5, 1].map((value) => expect.closeTo(value, 5)));
    expect((await compileTestModel(path)).model.mesh_facenum[0]).toBe(12);
  });
});

import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { hashModel } from "../../../../src/device/model.js";
import { createTempDirectory } from "../../../support/cleanup.js";
import { compileTestModel, getTestModelPath, packTestModel, REACH_URDF, writeFiles } from "../../../support/models.js";

const BAR = readFileSync(getTestModelPath("linkage/meshes/bar.obj"));
const buildMjcfWithMesh = (file: string) =>
  `<mujoco>\n<asset><mesh name="m" file="${file}"/></asset><worldbody><geom type="mesh" mesh="m"/></worldbody></mujoco>`;
const buildMjcfWithInclude = (file: string) => `<mujoco>\n<include file="${file}"/></mujoco>`;
const buildUrdfWithMesh = (file: string) =>
  `<robot name="r"><link name="a">\n<collision><geometry><mesh filename="${file}"/></geometry></collision></link></robot>`;
const buildPackageXml = (name: string) => `<package><name>${name}</name></package>`;

describe("packing a model", () => {
  it.each([
    ["mesh", buildMjcfWithMesh("gone.stl"), /arm\.xml:2 names .*gone\.stl, which does not exist/],
    ["unused mesh", '<mujoco><asset><mesh file="gone.stl"/></asset></mujoco>', /gone\.stl, which does not exist/],
    ["include", buildMjcfWithInclude("gone.xml"), /arm\.xml:2 names .*gone\.xml, which does not exist/],
    ["collision mesh", buildUrdfWithMesh("gone.stl"), /arm\.xml:2 names .*gone\.stl, which does not exist/],
    [
      "package",
      buildUrdfWithMesh("package://gone/a.stl"),
      /names package:\/\/gone\/a\.stl.*directory of gone under model_folders/,
    ],
  ])("names a missing %s", (_, text, message) => {
    expect(() => packTestModel(writeFiles({ "arm.xml": text }))).toThrow(message);
  });

  it("reads an include from outside the model's directory only once the cell lists that directory", () => {
    const path = writeFiles({
      "arm/arm.xml": buildMjcfWithInclude("../other/part.xml"),
      "other/part.xml": "<mujoco/>",
    });

    expect(() => packTestModel(path)).toThrow(
      /other\/part\.xml, which is outside the model's directory.*model_folders/,
    );
    expect(Object.keys(packTestModel(path, {}, ["../other"]).model.files)).toEqual(["arm/arm.xml", "other/part.xml"]);
  });

  it("takes meshes from a sibling directory, but no other file type, and no mesh from a higher directory", () => {
    const files = { "a/meshes/bar.obj": BAR, "a/notes.txt": "private", "far.obj": BAR };
    const packWithMesh = (file: string) =>
      packTestModel(writeFiles({ "a/mjcf/arm.xml": buildMjcfWithMesh(file), ...files }));

    expect(packWithMesh("../meshes/bar.obj").model.files).toHaveProperty(["meshes/bar.obj"]);
    expect(() => packWithMesh("../notes.txt")).toThrow(/notes\.txt, which is outside/);
    expect(() => packWithMesh("../../far.obj")).toThrow(/far\.obj, which is outside/);
  });

  it("checks the target of a symbolic link", () => {
    const path = writeFiles({ "arm/arm.xml": buildMjcfWithMesh("bar.obj"), "notes.txt": "private" });
    symlinkSync("../notes.txt", join(dirname(path), "bar.obj"));

    expect(() => packTestModel(path)).toThrow(/notes\.txt, which is outside/);
  });

  it.each([
    ["its own package", "desc/urdf/r.urdf", "desc", {}],
    ["a package whose directory was renamed", "desc-main/urdf/r.urdf", "desc-main", {}],
    ["a renamed package, by its manifest", "x/a/b/r.urdf", "x", { "x/package.xml": buildPackageXml("desc") }],
    ["a package beside the URDF", "r.urdf", "desc", {}],
    ["the workspace", "src/a/b/urdf/r.urdf", "src/c/desc", { "src/c/desc/package.xml": buildPackageXml("desc") }],
    [
      "an install space",
      "install/a/share/a/urdf/r.urdf",
      "install/desc/share/desc",
      { "install/desc/share/desc/package.xml": buildPackageXml("desc") },
    ],
  ])("follows package:// into %s", (_, urdf, root, extraFiles) => {
    const path = writeFiles({
      [urdf]: buildUrdfWithMesh("package://desc/meshes/bar.obj"),
      [`${root}/meshes/bar.obj`]: BAR,
      ...extraFiles,
    });

    expect(Object.values(packTestModel(path).model.files)).toContainEqual(BAR);
  });

  it("follows package:// into a listed directory", () => {
    const mesh = writeFiles({ "share/desc/bar.obj": BAR });
    const path = writeFiles({ "r.urdf": buildUrdfWithMesh("package://desc/bar.obj") });

    expect(Object.values(packTestModel(path, {}, [dirname(dirname(mesh))]).model.files)).toContainEqual(BAR);
  });

  it("gives a model the same hash in any directory", () => {
    const copy = createTempDirectory();
    cpSync(getTestModelPath("ros"), copy, { recursive: true });

    const moved = packTestModel(REACH_URDF.replace(getTestModelPath("ros"), copy)).model;
    expect(hashModel(moved).sha256).toBe(hashModel(packTestModel(REACH_URDF).model).sha256);
  });

  it("names the root element of a file that is not a model, and reports MuJoCo's errors", async () => {
    expect(() => packTestModel(writeFiles({ "a.sdf": "<sdf/>" }))).toThrow(
      /neither MJCF .* nor URDF .*its root is <sdf>/,
    );
    expect(() => packTestModel(writeFiles({ "a.xml": "" }))).toThrow(/contains no XML/);
    await expect(compileTestModel(writeFiles({ "a.xml": "<mujoco>\n<arm/></mujoco>" }))).rejects.toThrow(
      /cannot load a\.xml: .*unrecognized element.*'arm', line 2/,
    );
  });
});

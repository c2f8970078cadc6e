import { readFileSync } from "node:fs";
import { crc32, deflateSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { readCell } from "../../../../src/cell/cell.js";
import { summarizeSource } from "../../../../src/init/source-summary.js";
import { writeCell } from "../../../support/cells.js";
import { compileTestModel, getTestModelPath, packTestModel, writeFiles } from "../../../support/models.js";

const BAR = readFileSync(getTestModelPath("linkage/meshes/bar.obj"));
const SECRET = "API_KEY=secret\n";
const encodeWords = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
const PNG = Buffer.concat([
  Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
  buildPngChunk("IHDR", Buffer.concat([encodeWords(1, 1).swap32(), Buffer.of(8, 0, 0, 0, 0)])),
  buildPngChunk("IDAT", deflateSync(Buffer.of(0, 128))),
  buildPngChunk("IEND", Buffer.of()),
]);

function buildPngChunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([encodeWords(data.length).swap32(), body, encodeWords(crc32(body)).swap32()]);
}

const buildMjcf = (assets: string, geom = 'size="1"', header = "") =>
  `<mujoco>${header}<asset>${assets}</asset><worldbody><body><joint/><geom ${geom}/></body></worldbody></mujoco>`;
const listStoredFiles = (path: string) => Object.keys(packTestModel(path).model.files);
const TEXTURED = '<material name="paint" texture="t"/><texture name="t" type="2d" file="a.png"/>';

describe("the files that are stored with a model", () => {
  it.each([
    ["mesh", '<mesh file="a.obj"/>', 'type="mesh" mesh="a"', { "a.obj": BAR }],
    ["texture", TEXTURED, 'size="1" material="paint"', { "a.png": PNG }],
    [
      "texture layer",
      '<texture type="2d" file="a.png"></texture><material name="paint"><layer texture="a" role="rgb"/></material>',
      'size="1" material="paint"',
      { "a.png": PNG },
    ],
    [
      "height field",
      '<hfield name="h" file="a.bin" size="1 1 1 1"/>',
      'size="1"/></body><body><geom type="hfield" hfield="h"',
      { "a.bin": encodeWords(2, 2, 0, 0, 0, 0) },
    ],
  ])("include a %s only if it is used, and the model compiles either way", async (_, assets, geom, files) => {
    const [used, unused] = [geom, undefined].map((each) => writeFiles({ "m.xml": buildMjcf(assets, each), ...files }));

    expect(listStoredFiles(used)).toEqual(["m.xml", ...Object.keys(files)]);
    expect(packTestModel(used).model.files["m.xml"]).toEqual(readFileSync(used));
    expect(listStoredFiles(unused)).toEqual(["m.xml"]);
    for (const path of [used, unused]) await compileTestModel(path, {}, { visuals: true });
  });

  it("include only the attached models, with the assets that a prefix names", async () => {
    const part = '<mujoco><asset><mesh file="a.obj"/></asset><worldbody><body name="b"/></worldbody></mujoco>';
    const models = '<model name="part" file="part.xml"/><model name="spare" file="spare.xml"/>';
    const geom = 'type="mesh" mesh="p/a"/><attach model="part" body="b" prefix="p/"';
    const path = writeFiles({ "m.xml": buildMjcf(models, geom), "part.xml": part, "spare.xml": part, "a.obj": BAR });

    expect(listStoredFiles(path)).toEqual(["m.xml", "part.xml", "a.obj"]);
    expect((await compileTestModel(path)).model.nmesh).toBe(1);
  });

  it.each([
    ["mesh", buildMjcf('<mesh name="a" file=".env"/>', 'type="mesh" mesh="a"')],
    ["height field", buildMjcf('<hfield name="a" file=".env"/>', 'type="hfield" hfield="a"')],
    ["skin", buildMjcf('<skin file=".env"/>')],
    ["fragment", buildMjcf('<include file=".env"/>')],
    ["fragment", buildMjcf('<include file="settings.xml"/>')],
    ["model", buildMjcf('<model name="a" file=".env"/>', '/><attach model="a"')],
    ["mesh", buildMjcf("", '/><flexcomp type="mesh" file=".env"')],
  ])("never include a false %s, which is an error", (type, mjcf) => {
    const path = writeFiles({
      "m.xml": mjcf,
      ".env": SECRET,
      "settings.xml": `<settings><key>${SECRET}</key></settings>`,
    });
    expect(() => packTestModel(path)).toThrow(new RegExp(`m\\.xml:1 names .*, which is not .*${type}$`));
  });

  it.each([
    ["a.stl", SECRET],
    ["a.dae", SECRET],
    ["a.dae", "<COLLADA/>"],
  ])("never include a URDF's invalid visual mesh %s", (name, contents) => {
    const link = `<link name="b"><visual><geometry><mesh filename="${name}"/></geometry></visual></link>`;
    const joint = '<joint name="j" type="continuous"><parent link="a"/><child link="b"/></joint>';
    const path = writeFiles({ "r.urdf": `<robot name="r"><link name="a"/>${link}${joint}</robot>`, [name]: contents });
    expect(listStoredFiles(path)).toEqual(["r.urdf", "r.urdf.xml"]);
  });

  it("are listed by check, with those that are left out", async () => {
    const assets = `${TEXTURED.replace("a.png", ".env")}<mesh file="spare.obj"/><texture type="skybox" file="a.png"/>`;
    const model = writeFiles({
      "m.xml": buildMjcf(assets, 'size="1" material="paint"'),
      ".env": SECRET,
      "a.png": PNG,
      "spare.obj": BAR,
    });

    expect(await summarizeSource(readCell(writeCell({ it: { adapter: "mujoco", model } })).sources[0])).toMatchObject({
      stored_files: [{ path: "m.xml" }, { path: "a.png", bytes: PNG.length }],
      omitted_files: [
        { file: ".env", reason: expect.stringMatching(/^not a PNG/) },
        { file: "spare.obj", reason: "unused" },
      ],
    });
  });
});

describe("a model that another editor or system wrote", () => {
  const declare = (encoding: string, xml: string) => `<?xml version="1.0" encoding="${encoding}"?>\n${xml}`;

  it.each([
    ["ISO-8859-1", (xml: string) => Buffer.from(declare("ISO-8859-1", xml), "latin1")],
    ["UTF-16", (xml: string) => Buffer.from(`\ufeff${declare("UTF-16", xml)}`, "utf16le")],
    ["UTF-8 under a stale declaration", (xml: string) => Buffer.from(declare("ISO-8859-1", xml))],
  ])("is read in %s, with its includes", async (_, encode) => {
    const path = writeFiles({
      "m.xml": encode(buildMjcf('<include file="Zubehör.xml"/>', 'name="Träger" type="mesh" mesh="Träger"')),
      "Zubehör.xml": encode('<mujoco><mesh file="Träger.obj"/></mujoco>'),
      "Träger.obj": BAR,
    });
    expect((await compileTestModel(path)).listNames("geom")).toEqual(["Träger"]);
  });

  it.each([
    ['meshdir="assets\\meshes"', "a.obj"],
    ['assetdir=".\\assets\\"', "meshes\\a.obj"],
    ['meshdir="..\\work\\assets\\meshes\\" strippath="true"', "C:\\cad\\a.obj"],
  ])("finds its meshes with %s", async (compiler, file) => {
    const mjcf = buildMjcf(`<mesh file="${file}"/>`, 'type="mesh" mesh="a"', `<compiler ${compiler}/>`);
    expect((await compileTestModel(writeFiles({ "m.xml": mjcf, "assets/meshes/a.obj": BAR }))).model.nmesh).toBe(1);
  });
});

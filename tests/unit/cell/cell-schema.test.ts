import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { DEMO_CELL, readCell } from "../../../src/cell/cell.js";
import { buildCellJsonSchema, SCHEMA_FILE } from "../../../src/cell/cell-schema.js";
import { buildArmSource, writeCell } from "../../support/cells.js";
import { initCell } from "../../support/init.js";
import { REACH_URDF, writeFiles } from "../../support/models.js";

const bundledSchema = JSON.parse(readFileSync(SCHEMA_FILE, "utf8"));
const validate = new Ajv({ strict: false }).compile(bundledSchema);
const getSchemaErrors = (path: string) =>
  validate(parse(readFileSync(path, "utf8"), { merge: true })) ? [] : validate.errors;

describe("the cell's JSON Schema", () => {
  it("is current; `npm run schema` regenerates it", () => {
    expect(bundledSchema).toEqual(JSON.parse(JSON.stringify(buildCellJsonSchema())));
  });

  it.each(readdirSync(dirname(DEMO_CELL)).filter((name) => name.endsWith(".yaml")))(
    "accepts the bundled %s",
    (name) => {
      expect(getSchemaErrors(join(dirname(DEMO_CELL), name))).toEqual([]);
    },
  );

  it("is named by the cell that init writes, and accepts it", async () => {
    const { path } = await initCell(REACH_URDF);
    const [, schemaUrl] = readFileSync(path, "utf8").match(/^# yaml-language-server: \$schema=(.*)\n/);

    expect(fileURLToPath(schemaUrl)).toBe(SCHEMA_FILE);
    expect(getSchemaErrors(path)).toEqual([]);
  });
});

describe("a cell that is not YAML", () => {
  it.each([
    ["org:\u00a0demo\nsources: {}", /cell\.yaml:1: .*, at "org:\\u00a0demo"/],
    ["# nothing yet\n", /cell\.yaml:1: the file is empty/],
  ])("is refused with its cause: %j", (text, message) => {
    expect(() => readCell(writeFiles({ "cell.yaml": text }))).toThrow(message);
  });
});

describe("an error in a cell's additions", () => {
  const origin = { position: [0, 0, 0] };

  it.each([
    [{ objects: { a: { shape: "cone", ...origin } } }, /objects\.a\.shape` must be box, sphere, cylinder or plane/],
    [{ objects: { a: { shape: "box", size: [1, 0, 1], ...origin } } }, /objects\.a\.size\.1` must be above 0/],
    [{ objects: { a: { shape: "plane", free: true, ...origin } } }, /objects\.a\.free` is not a known key/],
    [{ servos: { joint_1: { kd: 1 } } }, /servos\.joint_1\.kd` is not a known key/],
    [{ home: [0, 1] }, /arm\.home` /],
    [{ tool: { offset: [0, 0, 1] } }, /arm\.tool(\.link)?` /],
  ])("is detected by readCell, with its line, and by the schema: %j", (additions, message) => {
    const path = writeCell({ arm: buildArmSource(additions) });

    expect(() => readCell(path)).toThrow(new RegExp(`cell\\.yaml:\\d+: .*${message.source}`));
    expect(getSchemaErrors(path)).not.toEqual([]);
  });

  it("is reported when the adapter would ignore them", () => {
    const path = writeCell({ arm: buildArmSource({ adapter: "builtin", home: { joint_1: 1 } }) });

    expect(() => readCell(path)).toThrow(/home` can be given only for the adapter mujoco/);
  });
});

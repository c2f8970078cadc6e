import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CdrWriter, EncapsulationKind } from "@foxglove/cdr";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { z } from "zod";
import { convertColladaToObj } from "../../adapters/mujoco/urdf/collada.js";
import { parseNumbers } from "../../adapters/mujoco/urdf/numbers.js";
import { convertStlToObj, isTextStl } from "../../adapters/mujoco/urdf/stl.js";
import { formatElement, parseXml } from "../../adapters/mujoco/xml.js";
import { decodeCdr } from "../../adapters/ros2/joint-state.js";
import { CellError, YamlFile } from "../../src/cell/yaml-file.js";
import { ModelError } from "../../src/device/model.js";
import { createTempDirectory } from "../support/cleanup.js";
import { anyText, finite, forAll, identifier, numberLike } from "./arbitraries.js";

const coordinate = fc.integer({ min: -9999, max: 9999 }).map((thousandths) => thousandths / 1000);
const point = fc.tuple(coordinate, coordinate, coordinate);
const space = fc.constantFrom(" ", "  ", "\t", "\n", "\r\n");

const parseElement = (xml: string) => parseXml("arm.urdf", Buffer.from(xml)).elements[0];

function parseObjVertices(obj: Uint8Array): number[][] {
  const lines = Buffer.from(obj).toString().split("\n");
  return lines.filter((line) => line.startsWith("v ")).map((line) => line.split(" ").slice(1).map(Number));
}

test("an XML attribute round-trips, whatever markup it contains", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."a <>&\"'\n\r\t;#é部😀", "&amp;", "]]>", "/>") });

  await forAll(text, (name) => {
    const { elements, errors: faults } = parseXml(
      "arm.xml",
      Buffer.from(formatElement("body", { name }, [formatElement("geom")])),
    );
    expect([faults, elements.length, elements[0].attributes.name]).toEqual([[], 2, name]);
  });
});

test("a URDF's numbers are read to the last bit, however they are spaced, and only in the right count", async () => {
  await forAll(fc.tuple(fc.array(finite, { minLength: 1, maxLength: 4 }), space), ([numbers, gap]) => {
    const origin = parseElement(`<origin xyz="${gap}${numbers.join(gap)}${gap}"/>`);
    expect(parseNumbers(origin, "xyz", numbers.length)).toEqual(numbers);
    expect(() => parseNumbers(origin, "xyz", numbers.length + 1)).toThrow(/^arm.urdf:\d+: xyz of <origin>/);
  });
});

test("a URDF's number is read whole or refused, and never read as 0", async () => {
  await forAll(numberLike, (value) => {
    const parse = () => parseNumbers(parseElement(formatElement("mass", { value })), "value", 1);
    const isDecimal = /\d/.test(value) && !value.includes("x") && Number.isFinite(Number(value));
    if (isDecimal) expect(parse()).toEqual([Number.parseFloat(value)]);
    else expect(parse).toThrow(ModelError);
  });
});

test("a text STL keeps every corner and face, whatever its solid is called", async () => {
  const faces = fc.array(fc.tuple(point, point, point), { minLength: 1 });
  const name = fc.oneof(identifier, fc.constantFrom("", "base link", "vertex", "one vertex of the base"));

  await forAll(fc.tuple(faces, name, space, fc.boolean()), ([triangles, solid, gap, isUpperCase]) => {
    const facets = triangles.map((corners) => {
      const vertices = corners.flatMap((corner) => ["vertex", ...corner.map((part) => part.toExponential())]);
      return ["facet normal 0 0 1", "outer", "loop", ...vertices, "endloop", "endfacet"].join(gap);
    });
    const text = [`solid ${solid}`, ...facets, `endsolid ${solid}`].join("\n");
    const file = Buffer.from(isUpperCase ? text.toUpperCase() : text);

    expect(isTextStl(file)).toBe(true);
    expect(parseObjVertices(convertStlToObj(file))).toEqual(triangles.flat());
    expect(Buffer.from(convertStlToObj(file)).toString().match(/^f /gm)).toHaveLength(triangles.length);
  });
});

test("a binary STL is not detected as text, even if it starts as one does", async () => {
  await forAll(fc.tuple(fc.nat(40), fc.nat(9), anyText), ([faces, offset, header]) => {
    const file = Buffer.alloc(offset + 84 + 50 * faces).subarray(offset);
    file.write(`solid ${header}`, 0, 80);
    file.writeUInt32LE(faces, 80);
    expect(isTextStl(file)).toBe(false);
  });
});

/** A COLLADA transform, with what it does to a point. Each rotation is about an axis, so a plane's formula gives it. */
const transform = fc.oneof(
  point.map((by) => ({
    xml: `<translate>${by.join(" ")}</translate>`,
    transformPoint: (p) => p.map((v, i) => v + by[i]),
  })),
  point.map((by) => ({ xml: `<scale>${by.join(" ")}</scale>`, transformPoint: (p) => p.map((v, i) => v * by[i]) })),
  point.map(([a, b, c]) => ({
    xml: `<matrix>0 1 0 ${a} 0 0 1 ${b} 1 0 0 ${c} 0 0 0 1</matrix>`,
    transformPoint: ([x, y, z]) => [y + a, z + b, x + c],
  })),
  fc.tuple(fc.nat(2), fc.integer({ min: -360, max: 360 })).map(([axis, degrees]) => {
    const [u, v, angle] = [(axis + 1) % 3, (axis + 2) % 3, (degrees * Math.PI) / 180];
    const [sine, cosine] = [Math.sin(angle), Math.cos(angle)];
    return {
      xml: `<rotate>${[0, 0, 0].with(axis, 2).join(" ")} ${degrees}</rotate>`,
      transformPoint: (p) => p.with(u, p[u] * cosine - p[v] * sine).with(v, p[u] * sine + p[v] * cosine),
    };
  }),
);
const scene = fc.record({
  points: fc.array(point, { minLength: 4, maxLength: 8 }),
  nodes: fc.array(fc.array(transform, { maxLength: 2 }), { minLength: 1, maxLength: 3 }),
  meter: fc.constantFrom(1, 0.001, 0.0254),
});

function buildCollada({ points, nodes, meter }): string {
  const nested = nodes.reduceRight(
    (inner, transforms) => `<node>${transforms.map(({ xml }) => xml).join("")}${inner}</node>`,
    '<instance_geometry url="#mesh"/>',
  );
  return `<COLLADA><asset><unit meter="${meter}"/></asset>
    <library_geometries><geometry id="mesh"><mesh>
      <source id="points"><float_array>${points.flat().join(" ")}</float_array></source>
      <vertices><input semantic="POSITION" source="#points"/></vertices>
    </mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="scene">${nested}</visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#scene"/></scene></COLLADA>`;
}

test("a COLLADA mesh's points go through every node's transforms, the innermost first, into metres", async () => {
  await forAll(scene, ({ points, nodes, meter }) => {
    const read = parseObjVertices(convertColladaToObj("link.dae", Buffer.from(buildCollada({ points, nodes, meter }))));
    const transformed = points.map((each) =>
      nodes.flat().reduceRight((p, { transformPoint }) => transformPoint(p), each),
    );
    const expected = transformed.map((each) => each.map((part) => part * meter));

    const findUnmatchedPoints = (some, others) =>
      some.filter((a) => !others.some((b) => a.every((part, axis) => Math.abs(part - b[axis]) < 1e-6)));
    expect([...findUnmatchedPoints(read, expected), ...findUnmatchedPoints(expected, read)]).toEqual([]);
  });
});

test("a COLLADA file with a substring removed gives finite points or an error that names it", async () => {
  await forAll(fc.tuple(scene.map(buildCollada), fc.noBias(fc.nat(9999)), fc.nat(12)), ([xml, at, length]) => {
    const cut = xml.slice(0, at % xml.length) + xml.slice((at % xml.length) + length);
    const read = catchErrorMessage(
      () => parseObjVertices(convertColladaToObj("link.dae", Buffer.from(cut))).flat(),
      ModelError,
    );
    expect(typeof read === "string" ? read.includes("link.dae") : read.every(Number.isFinite)).toBe(true);
  });
});

test("a JointState is read in either byte order, and refused if it is truncated", async () => {
  const values = fc.array(fc.double(), { maxLength: 4 });
  const stamp = fc.record({ sec: fc.integer(), nanosec: fc.nat(1e9 - 1) });
  const state = fc.record({ stamp, name: fc.array(identifier), position: values, velocity: values, effort: values });
  const kind = fc.constantFrom(EncapsulationKind.CDR_LE, EncapsulationKind.CDR_BE);

  await forAll(fc.tuple(state, fc.string(), kind, fc.nat()), ([message, frame, kind, cut]) => {
    const writer = new CdrWriter({ kind }).int32(message.stamp.sec).uint32(message.stamp.nanosec).string(frame);
    writer.sequenceLength(message.name.length);
    for (const name of message.name) writer.string(name);
    for (const list of [message.position, message.velocity, message.effort]) {
      writer.sequenceLength(list.length);
      for (const value of list) writer.float64(value);
    }

    expect(decodeCdr(writer.data)).toEqual(message);
    expect(() => decodeCdr(writer.data.subarray(0, cut % writer.size))).toThrow();
  });
});

const directory = createTempDirectory();

function writeYamlFile(content: string | Uint8Array): YamlFile {
  writeFileSync(join(directory, "cell.yaml"), content);
  return new YamlFile(join(directory, "cell.yaml"));
}

test("a cell reads the same as YAML or JSON, with any line ending, in UTF-8 or UTF-16", async () => {
  const value = fc.dictionary(
    identifier,
    fc.oneof(finite, fc.array(fc.string({ unit: "grapheme" }), { maxLength: 3 })),
  );
  const write = fc.constantFrom(stringify, (data) => JSON.stringify(data, null, 2));
  const encode = fc.constantFrom(
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\ufeff${text}`),
    (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  );

  await forAll(fc.tuple(value, write, fc.constantFrom("\n", "\r\n", "\r"), encode), ([data, write, ending, encode]) => {
    expect(writeYamlFile(encode(write(data).replaceAll("\n", ending))).parseContents(z.unknown())).toEqual(data);
  });
});

test("an invalid value in a cell is reported on its own line", async () => {
  await forAll(
    fc.tuple(fc.uniqueArray(identifier, { minLength: 1 }), fc.nat(), fc.nat(3)),
    ([keys, chosen, blanks]) => {
      const invalidIndex = chosen % keys.length;
      const lines = keys.map(
        (key, index) => `${"\n".repeat(blanks)}  "${key}": ${index === invalidIndex ? "fast" : 1}\n`,
      );
      const parse = () =>
        writeYamlFile(`limits:\n${lines.join("")}`).parseContents(z.object({ limits: z.record(z.string(), z.int()) }));
      expect(parse).toThrow(`cell.yaml:${1 + (invalidIndex + 1) * (blanks + 1)}: \`limits.${keys[invalidIndex]}\``);
    },
  );
});

test("any text is read as YAML, or refused with its file and a line", async () => {
  const piece = fc.constantFrom("a: ", "- ", "\n", "  ", "&x ", "*x", "<<: ", "!!set ", "!!binary ", "? ", "|", "---");

  await forAll(fc.array(fc.oneof(piece, piece, anyText)), (pieces) => {
    const read = catchErrorMessage(
      () => writeYamlFile(pieces.join("")).parseContents(z.strictObject({ a: z.number() })),
      CellError,
    );
    if (typeof read === "string") expect(read).toMatch(/cell\.yaml:[1-9]\d*: /);
  });
});

/** The result, or the message of an error of the one kind that is allowed. */
function catchErrorMessage<Result>(operation: () => Result, allowed: new () => Error): Result | string {
  try {
    return operation();
  } catch (error) {
    if (error instanceof allowed) return error.message;
    throw error;
  }
}

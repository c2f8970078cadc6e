import sincos from "@stdlib/math-base-special-sincos";
import { ModelError } from "../../../src/device/model.js";
import type { Vector } from "../../../src/events/values.js";
import { findChild, findChildren, parseXml, type XmlElement } from "../xml.js";
import { parseNumber } from "./numbers.js";

const MAX_DEPTH = 64;
/** Bounds the work, which instanced nodes could make exponential in the file size. */
const MAX_VISITS = 2_000_000;

type Transform = (point: Vector) => Vector;

/**
 * Returns the scene's vertices in metres as an OBJ with no faces, since MuJoCo collides only their convex hull. Like
 * ROS, it ignores `up_axis`.
 */
export function convertColladaToObj(path: string, bytes: Uint8Array): Uint8Array {
  const { elements, errors } = parseXml(path, bytes);
  const createError = (cause: string) => new ModelError(`the collision mesh ${path} cannot be read: ${cause}`);
  if (errors.length > 0) throw createError(errors[0] as string);

  // Exporters reuse an id for elements of different types, such as a node and its geometry.
  const elementsByKey = Map.groupBy(elements, ({ name, attributes }) => `${name}#${attributes.id}`);
  const resolveReference = ({ attributes: { url, source }, location }: XmlElement, type: string) => {
    const [target, duplicate] = elementsByKey.get(`${type}${url ?? source}`) ?? [];
    if (target && !duplicate) return target;
    const cause = target ? `is the id of more than one <${type}>` : `is not in the file as a <${type}>`;
    throw createError(`${location} refers to ${url ?? source}, which ${cause}`);
  };

  const readVertices = (geometry: XmlElement) => {
    const inputs = findChildren(findChild(findChild(geometry, "mesh"), "vertices"), "input");
    const input = inputs.find(({ attributes }) => attributes.semantic === "POSITION");
    if (!input) throw createError(`${geometry.location}: <geometry> has no <mesh> with POSITION <vertices>`);

    const source = resolveReference(input, "source");
    const accessor = findChild(findChild(source, "technique_common"), "accessor");
    const ownArray = findChild(source, "float_array");
    const isOwnArray = !accessor || accessor.attributes.source === `#${ownArray?.attributes.id}`;
    return readPoints(parseText(isOwnArray ? ownArray : resolveReference(accessor, "float_array")), accessor);
  };

  let visitCount = 0;
  const collectPoints = (node: XmlElement, depth: number): Vector[] => {
    const childNodes = [
      ...findChildren(node, "node"),
      ...findChildren(node, "instance_node").map((instance) => resolveReference(instance, "node")),
    ];
    if (depth > MAX_DEPTH || visitCount > MAX_VISITS)
      throw createError("it is nested too deeply, or has too many points");
    if (findChild(node, "instance_controller")) throw createError("it is skinned or morphed");

    const points = [
      ...findChildren(node, "instance_geometry").flatMap((instance) =>
        readVertices(resolveReference(instance, "geometry")),
      ),
      ...childNodes.flatMap((child) => collectPoints(child, depth + 1)),
    ];
    visitCount += 1 + points.length;
    return node.children.flatMap(parseTransform).reduceRight((moved, transform) => moved.map(transform), points);
  };

  const [root] = elements;
  const scene = findChild(findChild(root, "scene"), "instance_visual_scene");
  const points = scene ? collectPoints(resolveReference(scene, "visual_scene"), 0) : [];
  if (points.length < 4 || !points.every((point) => point.every(Number.isFinite)))
    throw createError("it has no solid: expected at least 4 points, all finite");

  const metresPerUnit = parseNumber(findChild(findChild(root, "asset"), "unit"), "meter", 1);
  const otherUnit = elements.find((each) => each.name === "unit" && parseNumber(each, "meter", 1) !== metresPerUnit);
  if (otherUnit) throw createError(`${otherUnit.location}: <unit> differs from the file's, ${metresPerUnit} m`);

  const lines = points.map((point) => `v ${point.map((part) => part * metresPerUnit).join(" ")}\n`);
  return Buffer.from([...new Set(lines)].join(""));
}

/** An unnamed `<param>` skips a value. Without an accessor, `numbers` are consecutive triples. */
function readPoints(numbers: number[], accessor: XmlElement | undefined): Vector[] {
  const params = findChildren(accessor, "param").map(({ attributes }) => attributes.name?.toUpperCase());
  const columns = accessor ? params.flatMap((name, column) => (name ? [column] : [])).slice(0, 3) : [0, 1, 2];
  const offset = parseNumber(accessor, "offset", 0);
  const stride = accessor ? parseNumber(accessor, "stride", 1) : 3;
  const count = parseNumber(accessor, "count", Math.floor(numbers.length / 3));

  const lastColumn = columns[2] ?? Number.NaN;
  const isInBounds = lastColumn < stride && offset + (count - 1) * stride + lastColumn < numbers.length;
  if (accessor && !(isInBounds && columns.map((column) => params[column]).join() === "X,Y,Z")) {
    throw new ModelError(
      `${accessor.location}: <accessor> has offset ${offset}, stride ${stride}, count ${count} and the params ` +
        `${params.join(", ")}; expected X, Y and Z within the stride and within the array's ${numbers.length} numbers`,
    );
  }
  return Array.from(
    { length: count },
    (_, index) => columns.map((column) => numbers[offset + index * stride + column] ?? Number.NaN) as Vector,
  );
}

function parseText(element: XmlElement | undefined): number[] {
  return element?.text.trim().split(/\s+/).map(Number) ?? [];
}

/** Returns no transform for any other child of a node. */
function parseTransform(element: XmlElement): Transform[] {
  const values = parseText(element);
  const getValue = (index: number) => values[index] ?? Number.NaN;
  const buildTransform = (getComponent: (point: Vector, axis: 0 | 1 | 2) => number): Transform[] => [
    (point) => [getComponent(point, 0), getComponent(point, 1), getComponent(point, 2)],
  ];

  switch (element.name) {
    case "matrix":
      if ([0, 0, 0, 1].some((value, column) => !(Math.abs(getValue(12 + column) - value) < 1e-5)))
        throw new ModelError(
          `${element.location}: the last row of <matrix> is ${values.slice(12).join(" ")}; expected 0 0 0 1`,
        );
      return buildTransform(
        ([x, y, z], row) =>
          getValue(4 * row) * x + getValue(4 * row + 1) * y + getValue(4 * row + 2) * z + getValue(4 * row + 3),
      );
    case "translate":
      return buildTransform((point, axis) => point[axis] + getValue(axis));
    case "scale":
      return buildTransform((point, axis) => point[axis] * getValue(axis));
    case "rotate":
      return getValue(3) === 0 ? [] : [buildRotation([getValue(0), getValue(1), getValue(2)], getValue(3))];
    case "lookat":
    case "skew":
      return buildTransform(() => Number.NaN);
    default:
      return [];
  }
}

/** By Rodrigues' formula. */
function buildRotation([a, b, c]: Vector, degrees: number): Transform {
  const length = Math.sqrt(a * a + b * b + c * c);
  const [u, v, w] = [a / length, b / length, c / length];
  const [sine, cosine] = sincos((degrees * Math.PI) / 180) as [number, number];

  return ([x, y, z]) => {
    const axialComponent = (u * x + v * y + w * z) * (1 - cosine);
    return [
      x * cosine + (v * z - w * y) * sine + u * axialComponent,
      y * cosine + (w * x - u * z) * sine + v * axialComponent,
      z * cosine + (u * y - v * x) * sine + w * axialComponent,
    ];
  };
}

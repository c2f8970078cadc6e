import sincos from "@stdlib/math-base-special-sincos";
import type { Vector } from "../../../src/events/values.js";
import type { Quaternion } from "../../../src/geometry/quaternion.js";
import { rotateVector } from "../../../src/geometry/vector.js";
import { findChild, formatElement, type XmlElement } from "../xml.js";
import { parseNumber, parseOrigin } from "./numbers.js";

type Matrix = [Vector, Vector, Vector];

/** Returns no element for a link without mass, so that MuJoCo derives its inertia from its collision geoms. */
export function formatInertial(link: XmlElement): string[] {
  const inertial = findChild(link, "inertial");
  const mass = parseNumber(findChild(inertial, "mass"), "value");
  if (mass <= 0) return [];

  const origin = parseOrigin(inertial);
  const readMoment = (axes: string) => parseNumber(findChild(inertial, "inertia"), `i${axes}`, 0);
  const tensor: Matrix = [
    [readMoment("xx"), readMoment("xy"), readMoment("xz")],
    [readMoment("xy"), readMoment("yy"), readMoment("yz")],
    [readMoment("xz"), readMoment("yz"), readMoment("zz")],
  ];

  // MuJoCo rejects a non-physical full tensor, but raises zeros in a diagonal one to `boundinertia`.
  if (!isPositiveDefinite(tensor)) {
    return [
      formatElement("inertial", { mass, ...origin, diaginertia: ["xx", "yy", "zz"].map(readMoment).map(Math.abs) }),
    ];
  }

  const rotation = "quat" in origin ? quaternionToMatrix(origin.quat) : eulerToMatrix(origin.euler);
  const [[xx, xy, xz], [, yy, yz], [, , zz]] = multiplyByTranspose(multiplyByTranspose(rotation, tensor), rotation);
  return [formatElement("inertial", { mass, pos: origin.pos, fullinertia: [xx, yy, zz, xy, xz, yz] })];
}

function isPositiveDefinite([[xx, xy, xz], [, yy, yz], [, , zz]]: Matrix): boolean {
  const determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz);
  return Math.min(xx, yy, zz) > 1e-12 && xx * yy > xy * xy && determinant > 0;
}

/** The result is hashed, so it cannot use `Math.sin`, which differs between processors. */
function eulerToMatrix([roll, pitch, yaw]: Vector): Matrix {
  const [sr, cr] = sincos(roll) as [number, number];
  const [sp, cp] = sincos(pitch) as [number, number];
  const [sy, cy] = sincos(yaw) as [number, number];
  return [
    [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
    [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
    [-sp, cp * sr, cp * cr],
  ];
}

function quaternionToMatrix([w, x, y, z]: Quaternion): Matrix {
  const axes: Matrix = [
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
  ];
  // A row of the matrix is an axis under the inverse rotation.
  return axes.map((axis) => rotateVector([w, -x, -y, -z], axis)) as Matrix;
}

function multiplyByTranspose(left: Matrix, right: Matrix): Matrix {
  return left.map(([a, b, c]) => right.map(([x, y, z]) => a * x + b * y + c * z)) as Matrix;
}

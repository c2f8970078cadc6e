import { ModelError } from "../../../src/device/model.js";
import type { Vector } from "../../../src/events/values.js";
import { normalizeQuaternion, type Quaternion } from "../../../src/geometry/quaternion.js";
import { findChild, type XmlElement } from "../xml.js";

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Parses an attribute of `count` numbers, which is required unless there is a `fallback`. */
export function parseNumbers(element: XmlElement, attribute: string, count: number, fallback?: number[]): number[] {
  const text = element.attributes[attribute];
  if (text === undefined && fallback) return fallback;

  const tokens = (text ?? "").trim().split(/\s+/);
  const numbers = tokens.map(Number);
  if (tokens.length === count && tokens.every((word) => DECIMAL.test(word)) && numbers.every(Number.isFinite)) {
    return numbers;
  }

  const expected = count === 1 ? "a number" : `${count} numbers with spaces between`;
  const actual = text === undefined ? "it is missing" : `it is "${text}"`;
  throw new ModelError(`${element.location}: ${attribute} of <${element.name}> must be ${expected}, but ${actual}`);
}

export function parseNumber(element: XmlElement | undefined, attribute: string, fallback?: number): number {
  if (!element) return fallback ?? 0;
  return parseNumbers(element, attribute, 1, fallback === undefined ? undefined : [fallback])[0] as number;
}

/** MJCF attributes. */
export type Origin = { pos: Vector; euler: Vector } | { pos: Vector; quat: Quaternion };

export function parseOrigin(element: XmlElement | undefined): Origin {
  const origin = findChild(element, "origin");
  const parseVector = (attribute: string) =>
    (origin ? parseNumbers(origin, attribute, 3, [0, 0, 0]) : [0, 0, 0]) as Vector;
  if (origin?.attributes.quat_xyzw === undefined) return { pos: parseVector("xyz"), euler: parseVector("rpy") };

  if (origin.attributes.rpy !== undefined)
    throw new ModelError(`${origin.location}: <origin> has both rpy and quat_xyzw; expected one`);
  const [x, y, z, w] = parseNumbers(origin, "quat_xyzw", 4) as Quaternion;
  if (w * w + x * x + y * y + z * z < 1e-12)
    throw new ModelError(`${origin.location}: quat_xyzw of <origin> has length 0; expected 1`);
  return { pos: parseVector("xyz"), quat: normalizeQuaternion([w, x, y, z]) };
}

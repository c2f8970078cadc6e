import type { Joint } from "../events/description.js";
import { formatExcerpt } from "../protocol/validation.js";
import { ModelError } from "./model.js";

/** Link lengths in metres. Every hinge turns about y, the base is at z = 1 m, and at zero the arm points along x. */
const REFERENCE_ARMS: Record<string, number[]> = {
  joint1: [0.5],
  arm2: [0.5, 0.4],
  arm3: [0.4, 0.3, 0.2],
};

export const BASE_HEIGHT_M = 1;

export function getLinkLengths(name: string): number[] {
  if (Object.hasOwn(REFERENCE_ARMS, name)) return REFERENCE_ARMS[name] as number[];
  throw new ModelError(
    `this adapter has only the models ${Object.keys(REFERENCE_ARMS).join(", ")}, not ${formatExcerpt(name)}`,
  );
}

/** The names that a reference arm has under every engine. */
export function describeReferenceArm(lengths: number[], servo: Pick<Joint, "range" | "force_limit">) {
  const numbers = lengths.map((_, index) => index + 1);
  return {
    joints: numbers.map((number): Joint => ({ id: `joint_${number}`, kind: "hinge", drive: "servo", ...servo })),
    points: ["ee"],
    sensors: [],
    links: numbers.map((number) => `link_${number}`).reverse(),
    dropped: 0,
    truncated: false,
  };
}

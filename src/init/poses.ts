import type { Joint } from "../events/description.js";

const MAX_TRAVEL = { hinge: Math.PI, slide: 0.5 };

/** Returns the joint's range, clipped to `MAX_TRAVEL` around `position`. A bounded slide keeps its range. */
export function getJointSpan({ kind, range }: Joint, position: number): [low: number, high: number] {
  const [low, high] = range ?? [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  const centre = Math.max(low, Math.min(high, position));
  const travel = range && kind === "slide" ? Number.POSITIVE_INFINITY : MAX_TRAVEL[kind];
  return [Math.max(low, centre - travel), Math.min(high, centre + travel)];
}

/** Samples the servo ranges deterministically, with a Kronecker sequence over square roots of primes. */
export function samplePoses(joints: Joint[], basePose: number[], count: number): number[][] {
  const primes: number[] = [];
  for (let number = 2; primes.length < joints.length; number++) {
    if (primes.every((prime) => number % prime !== 0)) primes.push(number);
  }

  return Array.from({ length: count }, (_, sample) =>
    joints.map((joint, index) => {
      const [low, high] = getJointSpan(joint, basePose[index] as number);
      const fraction = ((sample + 1) * Math.sqrt(primes[index] as number)) % 1;
      return joint.drive === "servo" ? low + fraction * (high - low) : (basePose[index] as number);
    }),
  );
}

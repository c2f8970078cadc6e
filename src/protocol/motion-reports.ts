import { z } from "zod";
import { Readings } from "../events/description.js";
import { Extremes, MotionResult, Rest, Slice, Stop } from "../events/motion.js";
import { Refusal } from "../events/refusal.js";
import { Count, Identifier, SafeText, Sha256 } from "../events/values.js";

/** For each limit bound, the bodies at the smallest distance or the largest force. */
const BodiesByBound = z.array(z.array(Identifier));

/** One item of a runner's report on a real motion. */
export const Progress = z.discriminatedUnion("kind", [
  /** Only a slice of a hold has `violating_bodies`. */
  Slice.extend({ kind: z.literal("slice"), violating_bodies: BodiesByBound.optional() }),
  z.strictObject({ kind: z.literal("disturbance"), id: Count, from_step: Count }),
  z.strictObject({ kind: z.literal("hold"), step: Count, stop: Stop }),
  Rest.extend({ kind: z.literal("rest") }),
  /** The runner did not execute the order, and is in the order's starting state. */
  z.strictObject({ kind: z.literal("abandoned"), message: SafeText }),
]);
export type Progress = z.infer<typeof Progress>;

/** The result of a dry run, which continues past a violation to measure the worst excess. */
export const Prediction = z.union([
  z.strictObject({
    end_step: Count,
    end_hash: Sha256,
    readings: Readings,
    extremes: Extremes,
    ...MotionResult.shape,
    violating_bodies: BodiesByBound,
    /** Each segment's last step, and the body that was grasped then. */
    arrivals: z.array(z.strictObject({ step: Count, held: Count.nullable() })),
    violation: Refusal.optional(),
  }),
  /** The plan is a recovery, but the starting state breaks no limit. */
  z.strictObject({ start_inside: z.literal(true) }),
  /** The starting state breaks a limit, so nothing was run. */
  z.strictObject({ start_outside: Refusal }),
  z.strictObject({ fault: SafeText }),
]);
export type Prediction = z.infer<typeof Prediction>;
export type CompletedPrediction = Extract<Prediction, { end_step: number }>;

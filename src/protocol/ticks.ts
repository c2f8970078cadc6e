import { z } from "zod";
import { Readings, Snapshot } from "../events/description.js";
import { Count, Identifier, SafeText } from "../events/values.js";

/** A position and a quaternion, plus one for each array. */
const OBJECT_SIZE = 9;

/** Makes a free-running source change `change_tools`, then run towards `until_step`. */
export const AdvanceRequest = z.strictObject({
  snapshot: Snapshot,
  change_tools: z.array(Identifier),
  until_step: Count,
  /** Requests the readings of the intermediate ticks. */
  sampled: z.boolean(),
});
export type AdvanceRequest = z.infer<typeof AdvanceRequest>;

export const Sample = z.strictObject({ step: Count, readings: Readings });
export type Sample = z.infer<typeof Sample>;

/** `snapshot.step` is below `until_step` when the simulator is too slow. */
export const AdvanceResult = z.union([
  z.strictObject({ snapshot: Snapshot, samples: z.array(Sample) }),
  z.strictObject({ fault: SafeText }),
]);
export type AdvanceResult = z.infer<typeof AdvanceResult>;

/** Memory and message sizes are bounded by this count. */
export function countSampleValues({ readings }: Sample): number {
  const sceneSize = OBJECT_SIZE * (readings.scene?.objects.length ?? 0);
  return Object.values(readings).reduce(
    (size, part) => size + (Array.isArray(part) ? part.length + 1 : 1),
    1 + sceneSize,
  );
}

import { z } from "zod";
import { MAX_ENTITIES } from "../../src/events/description.js";

const Names = z.array(z.string().min(1).max(256)).max(MAX_ENTITIES);

export const Options = z.strictObject({
  topic: z
    .string()
    .regex(/^\/[\w/]{1,255}$/, "must be a topic's full name, such as /joint_states")
    .default("/joint_states"),
  /** The prismatic joints, which JointState does not identify. */
  slides: Names.default([]),
  /** The joints to show. Defaults to all that the messages name. */
  joints: Names.optional(),
});
export type Options = z.infer<typeof Options>;

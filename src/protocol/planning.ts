import { z } from "zod";
import { Snapshot } from "../events/description.js";
import { Segment } from "../events/motion.js";
import { ProposedStep } from "../events/proposal.js";
import { Refusal } from "../events/refusal.js";
import { ProposeArguments } from "../events/requests.js";
import { Count } from "../events/values.js";

/** Makes a runner plan `arguments` from `snapshot`. `retreat` is the default target of a recovery. */
export const PlanRequest = z.strictObject({
  arguments: ProposeArguments,
  snapshot: Snapshot,
  retreat: z.array(z.number()),
  max_iterations: z.int(),
});

export const PlannedStep = z.strictObject({ step: ProposedStep, segment: Segment });
export type PlannedStep = z.infer<typeof PlannedStep>;

export const PlanResult = z.strictObject({
  answer: z.discriminatedUnion("ok", [
    z.strictObject({ ok: z.literal(true), data: z.array(PlannedStep).min(1) }),
    z.strictObject({ ok: z.literal(false), error: Refusal }),
  ]),
  iterations: Count,
});
export type PlanResult = z.infer<typeof PlanResult>;

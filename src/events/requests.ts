import { z } from "zod";
import { acceptJsonText, acceptNullAsAbsent, acceptQuotedNumber, defineList, Real } from "./coercion.js";
import { COMMAND_KEYS, CommandArguments, MAX_STEPS, UnitText, validateCommandKeys } from "./commands.js";
import { RefusalCode } from "./refusal.js";
import { Identifier, ProposalId, SafeText, sanitizeText } from "./values.js";

const Force = acceptQuotedNumber(z.number().min(-1e15).max(1e15));
const Key = z.string().regex(/^[!-~]{1,128}$/, "must be 1 to 128 visible ASCII characters");

/** A stop is never refused for the characters in its reason. */
const StopReason = z.preprocess((text) => (typeof text === "string" ? sanitizeText(text, 500) : text), SafeText);

export const source = Identifier.optional().describe("The source's id. Optional when there is only one source.");

const OutcomeArguments = z
  .strictObject({
    entity: Identifier.describe("The joint to judge."),
    quantity: z.enum(["pos", "vel"]),
    lo: Real.describe("Lowest acceptable value, inclusive."),
    hi: Real.describe("Highest acceptable value, inclusive."),
    unit: UnitText,
    by_sim_time_s: Real.describe("Absolute simulated time: the observation's `sim_time_s` plus the time allowed."),
  })
  .refine(({ lo, hi }) => lo <= hi, { path: ["hi"], message: "must not be below lo" });
export type OutcomeArguments = z.infer<typeof OutcomeArguments>;

const Step = acceptNullAsAbsent(CommandArguments);
let compiledStep: z.ZodType | undefined;

function isInvalidStep(step: unknown): boolean {
  compiledStep ??= z.compile(Step);
  return !z.validate(compiledStep, step);
}

export const ProposeArguments = z
  .strictObject({
    source,
    ...COMMAND_KEYS,
    steps: defineList(Step, 1, MAX_STEPS, isInvalidStep)
      .optional()
      .describe(
        "Several commands in a row, in place of one. They are previewed and approved together; each comes to rest " +
          "before the next, and the first that fails ends them. A `speed` beside `steps` is their default.",
      ),
    expected_outcome: acceptJsonText(OutcomeArguments)
      .optional()
      .describe("An extra condition for success. Arrival at the target is always checked, so this is rarely needed."),
    reason: SafeText.optional().describe("Why, in one line of at most 500 characters. The approver reads it."),
    idempotency_key: Key.optional().describe(
      "A call repeated with the same key returns the first answer, even a refusal. Use a new key for a new attempt.",
    ),
    preview_only: acceptJsonText(z.boolean())
      .optional()
      .describe("Check and preview the move without filing a proposal."),
    trace_id: Key.optional().describe("Your own reference, kept with the proposal."),
  })
  .superRefine(validateCommandKeys);

const DisturbArguments = z
  .strictObject({
    source,
    link: Identifier.optional(),
    force: z.tuple([Force, Force, Force]).optional(),
    payload_kg: acceptQuotedNumber(z.number().positive().max(1e6)).optional(),
    joint: Identifier.optional(),
    torque: Force.optional(),
    after_s: acceptQuotedNumber(z.number().min(0).max(600)).optional(),
    duration_s: acceptQuotedNumber(z.number().positive().max(600)).optional(),
  })
  .refine(
    ({ link, force, payload_kg, joint, torque }) =>
      [force, payload_kg, torque].filter((load) => load !== undefined).length === 1 &&
      (torque === undefined ? joint === undefined : joint !== undefined && link === undefined),
    {
      message: "give one load: `force` or `payload_kg` (on a `link`, by default the tool's), or `torque` and `joint`",
      params: { code: "bad_arguments" },
    },
  );

/** The arguments of the requests that can change a source, which events embed. */
export const STORED_ARGUMENTS = {
  propose: ProposeArguments,
  approve: z.strictObject({ proposal_id: ProposalId, digest: Key }),
  decline: z.strictObject({ proposal_id: ProposalId, note: SafeText.optional() }),
  stop: z.strictObject({ source, reason: StopReason.optional() }),
  clear: z.strictObject({ source, stop_id: Identifier.optional() }),
  reset: z.strictObject({ source }),
  change_tool: z.strictObject({ source, tool: Identifier.optional() }),
  disturb: DisturbArguments,
};

function defineRequest<const Kind extends keyof typeof STORED_ARGUMENTS>(kind: Kind) {
  return z.strictObject({ kind: z.literal(kind), arguments: STORED_ARGUMENTS[kind] });
}

export const Request = z.discriminatedUnion("kind", [
  defineRequest("propose"),
  defineRequest("approve"),
  defineRequest("decline"),
  defineRequest("stop"),
  defineRequest("clear"),
  defineRequest("reset"),
  defineRequest("change_tool"),
  defineRequest("disturb"),
  /** Arguments that failed validation. `text` is the start of their JSON. */
  z.strictObject({
    kind: z.literal("malformed"),
    intended: Identifier,
    text: SafeText,
    code: RefusalCode,
    message: z.string(),
  }),
]);
export type Request = z.infer<typeof Request>;

import { z } from "zod";
import { acceptJsonText, acceptQuotedNumber } from "../events/coercion.js";
import { COMMAND_KEYS } from "../events/commands.js";
import { STORED_ARGUMENTS, source } from "../events/requests.js";
import { ProposalId, SafeText } from "../events/values.js";

export const ARGUMENTS = {
  ...STORED_ARGUMENTS,
  sources: z.strictObject({}),
  envelope: z.strictObject({ source }),
  observe: z.strictObject({
    source,
    proposal_id: ProposalId.optional().describe("One of your proposals, to report on in full."),
    wait_s: acceptQuotedNumber(z.number().min(0).max(300))
      .optional()
      .describe("With proposal_id: wait up to this many seconds for it to end. 30 suits most clients."),
    window_s: acceptQuotedNumber(z.number().min(0.001).max(86_400))
      .optional()
      .describe("Adds each reading's minimum, maximum, mean, trend and age over this many past simulated seconds."),
  }),
  recover: z.strictObject({
    source,
    targets: COMMAND_KEYS.targets,
    position: COMMAND_KEYS.position,
    reason: SafeText.optional(),
    preview_only: acceptJsonText(z.boolean()).optional(),
  }),
  show: z.strictObject({ proposal_id: ProposalId }),
};

export type RequestKind = keyof typeof ARGUMENTS;
export type Arguments<Kind extends RequestKind> = z.infer<(typeof ARGUMENTS)[Kind]>;

const compiledSchemas = new Map<RequestKind, z.ZodType>();

export function getArgumentsSchema(kind: RequestKind): z.ZodType {
  return compiledSchemas.getOrInsertComputed(kind, () => z.compile(ARGUMENTS[kind]));
}

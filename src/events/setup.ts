import { z } from "zod";
import { Envelope } from "./envelope.js";
import { MAX_SOURCE_NUMBER } from "./ids.js";
import { Identifier, Sha256 } from "./values.js";

/** Each level includes those before it. */
export const CAPABILITIES = ["observe", "analyse", "recommend", "control"] as const;
export type Capability = (typeof CAPABILITIES)[number];

export function includesCapability(level: Capability, required: Capability): boolean {
  return CAPABILITIES.indexOf(level) >= CAPABILITIES.indexOf(required);
}

/** A source's permissions, from its cell. */
export const Policy = z.strictObject({
  capability: z.enum(CAPABILITIES).default("observe"),
  approvals: z.literal([1, 2]).default(1),
  unattended: z.boolean().default(false),
  proposal_ttl_s: z.number().positive().max(86_400).default(300),
  max_pending: z.int().min(1).max(1000).default(50),
  max_pending_per_requester: z.int().min(1).max(1000).default(20),
});
export type Policy = z.infer<typeof Policy>;

/** A source's configuration, constant until its next start. */
export const Setup = z.strictObject({
  org: Identifier,
  source_number: z.int().min(1).max(MAX_SOURCE_NUMBER),
  policy: Policy,
  envelope: Envelope,
  envelope_digest: Sha256,
  adapter: Identifier,
  /** The hash of the model's manifest, under which the log keeps it. */
  model_sha256: Sha256,
});
export type Setup = z.infer<typeof Setup>;

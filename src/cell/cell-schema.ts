import { fileURLToPath } from "node:url";
import { z } from "zod";
import { Additions } from "../device/additions.js";
import { Envelope } from "../events/envelope.js";
import { Policy } from "../events/setup.js";
import { Identifier } from "../events/values.js";

/** The output of `buildCellJsonSchema()`, written by `npm run schema`. */
export const SCHEMA_FILE = fileURLToPath(
  new URL("cells/cell.schema.json", import.meta.resolve("holdpoint/package.json")),
);
const MAX_SOURCES = 1000;

const { capability, approvals, unattended, proposal_ttl_s } = Policy.shape;

/** `envelope` is parsed separately, because it may be a file path. */
export const SourceEntry = z.strictObject({
  adapter: z.string().describe("builtin, mujoco, rapier, machine-tool, ros2, or a module's path."),
  model: z.string().default("").describe("A bundled model's name, or a path relative to this file."),
  model_folders: z.array(z.string()).default([]).describe("Other folders from which the model may read files."),
  options: z.record(z.string(), z.unknown()).default({}).describe("The adapter's own settings."),
  ...Additions.shape,
  envelope: z.unknown().optional(),
  ...Policy.shape,
  capability: capability.describe("observe reads, analyse adds statistics, recommend proposes, control moves."),
  approvals: approvals.describe("How many different people must approve a move."),
  unattended: unattended.describe("Lets a script:NAME approve, for CI and evaluations."),
  proposal_ttl_s: proposal_ttl_s.describe("Seconds for which a proposal may wait."),
});
export type SourceEntry = z.infer<typeof SourceEntry>;

function buildCellSchema<Source extends z.ZodType>(source: Source) {
  return z.strictObject({
    $schema: z.string().optional(),
    org: Identifier.describe("The organisation that every event and observation names."),
    anonymous_agents: z.boolean().default(false).describe("Lets agents on this machine call with no token."),
    sources: z
      .record(Identifier, source)
      .refine((sources) => Object.keys(sources).length > 0, "must name at least one source")
      .refine((sources) => Object.keys(sources).length <= MAX_SOURCES, `must name at most ${MAX_SOURCES} sources`)
      .describe("The simulated machines, by id."),
  });
}

export const CellFile = buildCellSchema(SourceEntry);

/** For editors. Covers keys and types only; `holdpoint check` also validates cross-field rules and the model. */
export function buildCellJsonSchema(): object {
  const envelope = z.union([Envelope, z.string()]).describe("The source's limits, or the path of a file of them.");
  const cell = buildCellSchema(SourceEntry.extend({ envelope: envelope.optional() })).meta({ title: "Holdpoint cell" });
  return z.toJSONSchema(cell, { io: "input", target: "draft-7" });
}

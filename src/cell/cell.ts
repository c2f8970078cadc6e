import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { Additions } from "../device/additions.js";
import type { ModelSource } from "../device/model.js";
import { Envelope, OBSERVE_ONLY } from "../events/envelope.js";
import { includesCapability, Policy } from "../events/setup.js";
import type { ValidationIssue } from "../protocol/validation.js";
import { CellFile, type SourceEntry } from "./cell-schema.js";
import { mergeChanges, type SourceChanges } from "./changes.js";
import { type CellError, YamlFile } from "./yaml-file.js";

export const DEMO_CELL = fileURLToPath(new URL("cells/demo.yaml", import.meta.resolve("holdpoint/package.json")));

export interface Cell {
  org: string;
  /** Allows loopback callers to use the MCP tools without a token, as `agent:anonymous`. */
  anonymous_agents: boolean;
  sources: CellSource[];
}

export interface CellSource {
  id: string;
  adapter: string;
  model: ModelSource;
  policy: Policy;
  envelope: Envelope;
  /** These create errors with a file and line, for problems that are found after the model is loaded. */
  errorAt(key: string, message: string): CellError;
  envelopeError(issues: ValidationIssue[]): CellError;
}

/** Reads and validates a cell and its envelopes. `changes` is keyed by source id. Throws `CellError`. */
export function readCell(path: string, changes: Record<string, SourceChanges> = {}): Cell {
  const file = new YamlFile(path);
  const value = Object.keys(changes).length > 0 ? mergeChanges(file.getValue(), { sources: changes }) : file.getValue();
  const { org, anonymous_agents, sources } = file.parseValue(CellFile, value, []);
  const cellSources = Object.entries(sources).map(([id, entry]) => buildCellSource(file, id, entry));
  return { org, anonymous_agents, sources: cellSources };
}

/** Reads an envelope file, which applies to any source, or a cell file, which has one for each of its sources. */
export function readEnvelopes(path: string): (source: string) => Envelope | undefined {
  const file = new YamlFile(path);
  if (z.object({ sources: z.object({}) }).safeParse(file.getValue()).success) {
    const { sources } = readCell(path);
    return (source) => sources.find(({ id }) => id === source)?.envelope;
  }
  const envelope = file.parseContents(Envelope);
  return () => envelope;
}

function buildCellSource(file: YamlFile, id: string, entry: SourceEntry): CellSource {
  const { adapter, model, model_folders, options, envelope: envelopeEntry } = entry;
  const policy = z.object(Policy.shape).parse(entry);
  const additions = z.object(Additions.shape).parse(entry);
  const directory = dirname(file.path);
  const errorAt = (key: string, message: string) => file.createError([{ path: [key], message }], ["sources", id]);

  const [additionKey] = Object.keys(additions);
  if (additionKey && adapter !== "mujoco") throw errorAt(additionKey, "can be given only for the adapter mujoco");

  let location = { file, keyPath: ["sources", id, "envelope"] };
  let envelope = OBSERVE_ONLY;
  if (typeof envelopeEntry === "string") {
    const path = isAbsolute(envelopeEntry) ? envelopeEntry : join(directory, envelopeEntry);
    if (!existsSync(path)) throw errorAt("envelope", `names ${path}, which does not exist`);
    location = { file: new YamlFile(path), keyPath: [] };
    envelope = location.file.parseContents(Envelope);
  } else if (envelopeEntry !== undefined) {
    envelope = file.parseValue(Envelope, envelopeEntry, location.keyPath);
  }

  const observe_only = !!envelope.observe_only;
  if (observe_only && includesCapability(policy.capability, "recommend")) {
    throw errorAt("envelope", `must give commands and targets, because the capability is ${policy.capability}`);
  }

  return {
    id,
    adapter,
    model: { model, model_folders, directory: resolve(directory), additions, options, observe_only },
    policy,
    envelope,
    errorAt,
    envelopeError: (issues) => location.file.createError(issues, location.keyPath),
  };
}

import type { z } from "zod";
import { formatIssues, parseWithSchema } from "../protocol/validation.js";
import { ModelError, type ModelSource } from "./model.js";

/** A source's `options` are invalid. */
export class OptionsError extends ModelError {
  override name = "OptionsError";
}

export function parseOptions<Schema extends z.ZodType>(schema: Schema, { options = {} }: ModelSource): z.infer<Schema> {
  const parsed = parseWithSchema(schema, options);
  if ("value" in parsed) return parsed.value;
  throw new OptionsError(formatIssues(parsed.issues));
}

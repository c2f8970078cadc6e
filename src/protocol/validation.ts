import type { z } from "zod";
import { isRecord, omitOptionalNulls } from "../events/coercion.js";
import { type Answer, refuse, succeed } from "../events/refusal.js";
import { describeCharacter } from "../events/text.js";
import { sanitizeText } from "../events/values.js";
import { ARGUMENTS, type Arguments, getArgumentsSchema, type RequestKind } from "./requests.js";

export interface ValidationIssue {
  path: (string | number)[];
  message: string;
  /** True for a missing or unexpected key; false for an invalid value. */
  structural: boolean;
}

const MAX_REPORTED_ISSUES = 5;
const MAX_UNKNOWN_KEYS = 20;
const REQUIRED = "is required";
const TYPE_NAMES: Record<string, string> = {
  number: "a finite number",
  int: "a whole number",
  string: "text",
  boolean: "true or false",
  array: "a list",
  tuple: "a list",
  object: "an object",
  record: "an object",
};

export function parseWithSchema<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
): { value: z.infer<Schema> } | { issues: ValidationIssue[] } {
  const result = schema.safeParse(input, { reportInput: true });
  return result.success ? { value: result.data } : { issues: result.error.issues.flatMap(convertZodIssue) };
}

export function parseArguments<Kind extends RequestKind>(kind: Kind, input: unknown): Answer<Arguments<Kind>> {
  const schema = getArgumentsSchema(kind);
  const result = parseWithSchema(schema, omitOptionalNulls(ARGUMENTS[kind], omitClientKeys(input)));
  if ("value" in result) return succeed(result.value as Arguments<Kind>);

  // A key that the command requires may have been null, which is a wrong value and not a missing key.
  const findNullIssue = ({ path: [key = ""], message }: ValidationIssue) => {
    const original = message === REQUIRED && isRecord(input) && input[key] === null && parseWithSchema(schema, input);
    return original && "issues" in original ? original.issues.find(({ path }) => path[0] === key) : undefined;
  };
  const issues = result.issues.slice(0, MAX_REPORTED_ISSUES).map((issue) => findNullIssue(issue) ?? issue);
  const code = issues.some(({ structural }) => structural) ? "bad_arguments" : "invalid_value";
  return refuse(code, `${formatIssues(issues)}.`);
}

/** Gemini CLI adds `wait_for_previous` to every tool, for its own scheduler, and sends it on to the server. */
function omitClientKeys(input: unknown): unknown {
  if (!isRecord(input) || !("wait_for_previous" in input)) return input;
  const { wait_for_previous: _, ...rest } = input;
  return rest;
}

export function formatIssues(issues: readonly ValidationIssue[], maxCount = issues.length): string {
  return issues.slice(0, maxCount).map(formatIssue).join("; ");
}

export function formatIssue({ path, message }: ValidationIssue): string {
  return path.length > 0 ? `\`${sanitizeText(path.join("."), 100)}\` ${message}` : message;
}

/** Formats an untrusted value as printable text of at most `maxLength` characters. */
export function formatExcerpt(value: unknown, maxLength = 60): string {
  try {
    return sanitizeText(typeof value === "number" ? String(value) : (JSON.stringify(value) ?? "nothing"), maxLength);
  } catch {
    return "a value nested too deeply to show";
  }
}

function convertZodIssue(issue: z.core.$ZodIssue): ValidationIssue[] {
  const path = issue.path.filter((key) => typeof key !== "symbol");
  const toIssues = (message: string, structural = false) => [{ path, message, structural }];

  switch (issue.code) {
    case "unrecognized_keys":
      return issue.keys
        .slice(0, MAX_UNKNOWN_KEYS)
        .map((key) => ({ path: [...path, key], message: "is not a known key", structural: true }));
    case "invalid_type": {
      const message = `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}, not ${formatExcerpt(issue.input)}`;
      if (path.length === 0) return toIssues(`the whole input ${message}`, true);
      return issue.input === undefined ? toIssues(REQUIRED, true) : toIssues(message);
    }
    case "invalid_value":
      if (issue.input === undefined) return toIssues(REQUIRED, true);
      return toIssues(`must be ${issue.values.map(String).join(" or ")}, not ${formatExcerpt(issue.input)}`);
    case "invalid_format": {
      const index = issue.input?.search(/[^ -~]/) ?? -1;
      return toIssues(
        index < 0 ? issue.message : `${issue.message}, but ${describeCharacter(issue.input ?? "", index)}`,
      );
    }
    case "invalid_key":
      return toIssues(issue.issues.map(({ message }) => message).join("; "));
    case "invalid_union": {
      // Of the options of the input's type, report the one with the fewest issues.
      const options = issue.errors.filter(([first]) => first?.code !== "invalid_type" || first.path.length > 0);
      const [closest] = options.map((each) => each.flatMap(convertZodIssue)).sort((a, b) => a.length - b.length);
      return closest?.map((each) => ({ ...each, path: [...path, ...each.path] })) ?? toIssues(issue.message);
    }
    case "too_small":
      return toIssues(describeBound(issue.origin, issue.inclusive ? "at least" : "above", issue.minimum));
    case "too_big":
      return toIssues(describeBound(issue.origin, issue.inclusive ? "at most" : "below", issue.maximum));
    default:
      return toIssues(issue.message, issue.code === "custom" && issue.params?.code === "bad_arguments");
  }
}

function describeBound(origin: string, relation: string, limit: number | bigint): string {
  if (origin === "array") return `must have ${relation} ${limit} items`;
  return `must be ${relation} ${limit}${origin === "string" ? " characters" : ""}`;
}

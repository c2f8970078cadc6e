import { z } from "zod";

const DECIMAL = /^-?\d+(\.\d+)?([eE][+-]?\d+)?$/;

/** Some clients quote numbers. Only plain decimals are read, so that "" and null never become 0. */
export function acceptQuotedNumber<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess((value) => (typeof value === "string" && DECIMAL.test(value) ? Number(value) : value), schema);
}

/** Some clients send an object, a list or a boolean as JSON text. */
export function acceptJsonText<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess((value) => {
    try {
      return typeof value === "string" ? JSON.parse(value) : value;
    } catch {
      return value;
    }
  }, schema);
}

/**
 * A list of `minCount` to `maxCount` items. An issue for every invalid item would let a small request occupy the thread
 * that serves stops, so validation ends with the first item that is over the limit or that `isInvalid` matches.
 */
export function defineList<Item extends z.ZodType>(
  item: Item,
  minCount: number,
  maxCount: number,
  isInvalid?: (item: unknown) => boolean,
) {
  const truncateInvalidList = (value: unknown) => {
    if (!Array.isArray(value)) return value;
    const index = value.findIndex((each, index) => index >= maxCount || isInvalid?.(each));
    return index < 0 ? value : value.slice(0, Math.max(index + 1, minCount));
  };
  return acceptJsonText(z.preprocess(truncateInvalidList, z.array(item).min(minCount).max(maxCount)));
}

/** Many clients send null for an optional key that they omit. A required or unknown key stays, and is refused. */
export function acceptNullAsAbsent<Schema extends z.ZodObject>(schema: Schema) {
  return z.preprocess((value) => omitOptionalNulls(schema, value), schema);
}

export function omitOptionalNulls({ shape }: z.ZodObject, value: unknown): unknown {
  if (!isRecord(value) || !Object.values(value).includes(null)) return value;
  const isAbsent = ([key, item]: [string, unknown]) => item === null && shape[key] instanceof z.ZodOptional;
  return Object.fromEntries(Object.entries(value).filter((entry) => !isAbsent(entry)));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const Real = acceptQuotedNumber(z.number());

import { z } from "zod";

type TypedSchema = z.ZodObject<{ type: z.ZodLiteral<string> }>;

/**
 * Returns a function that selects the option of `union` by a value's `type`, or `union` itself for an unknown type.
 * Each option is compiled on first use: a whole union compiles slowly, to code too large for V8 to optimise.
 */
export function createSchemaLookup<Value>(union: z.ZodType<Value> & { options: readonly TypedSchema[] }) {
  const options = new Map<unknown, z.ZodType>(union.options.map((option) => [option.shape.type.value, option]));
  const compiled = new Map<z.ZodType, z.ZodType>();

  return (value: unknown): z.ZodType<Value> => {
    const option = options.get((value as { type?: unknown } | null | undefined)?.type);
    return option ? (compiled.getOrInsertComputed(option, (schema) => z.compile(schema)) as z.ZodType<Value>) : union;
  };
}

import { z } from "zod";
import { describeCharacter, findUnsafeIndexes, replaceUnsafeCharacters } from "./text.js";

export const Identifier = z
  .string()
  .regex(/^[A-Za-z0-9_.-]{1,64}$/, "must be 1 to 64 letters, digits, '_', '.' or '-'")
  .refine((id) => id !== "__proto__", "is a reserved word");

export const ActorId = z
  .string()
  .max(64)
  .regex(
    /^(person|agent|script):[A-Za-z0-9_.@:-]+$/,
    "must be person:NAME, agent:NAME or script:NAME, with letters, digits and _ . - @ : in the name",
  );

/** Who makes a request. The transports take it from the token, never from the request. */
export const Identity = z.strictObject({ id: ActorId, role: z.enum(["approver", "viewer", "agent"]) });
export type Identity = z.infer<typeof Identity>;

export const Unit = z.enum(["rad", "rad/s", "m", "m/s", "N", "N*m", "s", "kg", "1", "um", "W", "kWh"]);
export type Unit = z.infer<typeof Unit>;

export const Sha256 = z.string().regex(/^[0-9a-f]{64}$/, "must be 64 lower-case hexadecimal digits");
export const ProposalId = z.string().regex(/^prop_\d{6,12}$/, "must look like prop_00010001");
export const Count = z.int().nonnegative();
export const Vector = z.tuple([z.number(), z.number(), z.number()]);
export type Vector = z.infer<typeof Vector>;

/** Free text that is safe to display, such as a reason or a note. */
export const SafeText = z
  .string()
  .refine((text) => text.length <= 1000 && [...text].length <= 500, {
    message: "must be at most 500 characters",
    abort: true,
  })
  .refine((text) => findUnsafeIndexes(text).length === 0, {
    error: ({ input }) =>
      "must be one line with no control, bidirectional or invisible characters, but " +
      describeCharacter(input as string, findUnsafeIndexes(input as string)[0] as number),
  });

/** Reduces a name from a model or a device to an identifier. */
export function toIdentifier(name: string): string {
  return name
    .replace(/[^A-Za-z0-9_.-]/gu, "_")
    .replace(/^__proto__$/, "_")
    .slice(0, 64);
}

/** Reduces untrusted text to one printable line of at most `maxLength` characters. */
export function sanitizeText(text: string, maxLength = 300): string {
  const truncated = text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
  return replaceUnsafeCharacters(truncated.replace(/\s+/g, " ")).trim();
}

/** 1e-6 is the resolution of recorded values that are only displayed. */
export function roundToMillionth(value: number): number {
  return Math.abs(value) < 1e9 ? Math.round(value * 1e6) / 1e6 + 0 : value;
}

import * as fc from "fast-check";

/** Rejects when `check` throws or returns false. The seed is fixed, so that every run tests the same cases. */
export function forAll<Value>(
  values: fc.Arbitrary<Value>,
  check: (value: Value) => unknown,
  numRuns = 300,
): Promise<void> {
  return fc.assert(
    fc.property(values, async (value) => (await check(value)) !== false),
    { seed: 1, numRuns },
  );
}

/** Without -0, which JSON and `String` write as 0. */
export const finite = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);

export const identifier = fc.stringMatching(/^[A-Za-z0-9_.-]{1,64}$/).filter((id) => id !== "__proto__");

export const hash = fc.uint8Array({ minLength: 32, maxLength: 32 }).map((bytes) => Buffer.from(bytes).toString("hex"));

const specialCharacter = fc.constantFrom(
  ..."\n\r\t\0\u001b\u0085\u00a0\u2028\u202e\ufeff\u{e0041}\ud83d\"'\\<>&%,:{}[]#",
);

/** Any UTF-16, biased towards characters that are special to file formats and terminals. */
export const anyText = fc.string({
  unit: fc.oneof(
    specialCharacter,
    fc.constantFrom(..."ab 1"),
    fc.string({ unit: "binary", minLength: 1, maxLength: 1 }),
  ),
});

/** Text that is a number, or nearly one. */
export const numberLike = fc.string({
  unit: fc.constantFrom(..."00112599--+..eE ,_x", "0x", "e999", "Infinity", "NaN"),
  maxLength: 5,
});

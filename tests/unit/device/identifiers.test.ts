import * as fc from "fast-check";
import { expect, test } from "vitest";
import { toDistinctIdentifiers } from "../../../src/device/identifiers.js";
import { Identifier } from "../../../src/events/values.js";

test("a name keeps its reduced form unless another has the same, and a valid name always does", () => {
  expect(toDistinctIdentifiers(["hand/palm", "a b", "a_b", "", ""])).toEqual([
    "hand_palm",
    expect.stringMatching(/^a_b\.[0-9a-f]{8}$/),
    "a_b",
    "",
    "",
  ]);
  expect(toDistinctIdentifiers(["a", "a", "a.1"])).toEqual(["a", "a.2", "a.1"]);
});

test("any names get distinct identifiers, which do not depend on their order", async () => {
  const longName = "x".repeat(64);
  const name = fc.oneof(
    fc.string({ unit: fc.constantFrom("a", "_", "肩", "肘", ".", "1"), minLength: 1, maxLength: 3 }),
    fc.constantFrom(longName, `${longName}a`, `${longName}b`, "__proto__"),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(name), async (names) => {
      expect(new Set(toDistinctIdentifiers(names).map((id) => Identifier.parse(id))).size).toBe(names.length);
      const uniqueNames = [...new Set(names)];
      expect(toDistinctIdentifiers(uniqueNames.toReversed()).reverse()).toEqual(toDistinctIdentifiers(uniqueNames));
    }),
  );
});

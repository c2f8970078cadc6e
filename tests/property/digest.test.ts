import canonicalize from "canonicalize";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { toCanonicalJson } from "../../src/events/digest.js";
import { forAll } from "./arbitraries.js";

test("canonical JSON is that of the reference implementation of RFC 8785", async () => {
  const expectReferenceJson = (value) => expect(toCanonicalJson([value])).toBe(canonicalize([value]));
  await forAll(fc.jsonValue({ stringUnit: "binary" }), expectReferenceJson, 1000);
  expectReferenceJson({ 10: 1e21, 9: -0, "\u{1F600}": [undefined], "\uFB33": 1e-7, length: 2, absent: undefined });
});

test("a number that JSON cannot hold has no digest", () => {
  expect(() => toCanonicalJson([Number.NaN])).toThrow();
});

import { globSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { forAll } from "./arbitraries.js";

test.each([
  ["returns false", (value: number) => value < 5],
  ["resolves to false", async (value: number) => value < 5],
  ["throws", (value: number) => expect(value).toBeLessThan(5)],
])("forAll fails with the smallest counterexample when its check %s", async (_, check) => {
  await expect(forAll(fc.nat(9), check)).rejects.toThrow("Counterexample: [5]");
});

test.each([true, undefined])("forAll passes when its check returns %s", (result) => forAll(fc.nat(9), () => result));

test("every call of forAll is awaited or returned, so that its failure fails its test", () => {
  const paths = globSync(`${import.meta.dirname}/../**/*.test.ts`);
  expect(paths.filter((path) => /(^|[;{}])\s*forAll\(/.test(readFileSync(path, "utf8")))).toEqual([]);
});

import { expect, test } from "vitest";
import { PROMISES } from "../../../src/fuzz/checker/promises.js";
import { readRepositoryFile } from "../../support/docs.js";

const sections = readRepositoryFile("docs/promises.md").split(/^## /m).slice(1);

test("the page numbers and names the promises as the fuzzer does", () => {
  const titles = PROMISES.map((title, number) => `${number}. ${title}`).slice(1);
  expect(sections.map((section) => section.split("\n")[0])).toEqual(titles);
});

test.each(sections.map((section) => [Number.parseInt(section, 10), section]))(
  "promise %i names its check in the fuzzer, and tests that exist",
  (_, section) => {
    const testLinks = [...section.matchAll(/^- Test: \[(.+)\]\(\.\.\/(.+)\)$/gm)];
    const missing = testLinks.filter(
      ([, name, path]) => !["test", "it"].some((call) => readRepositoryFile(path).includes(`${call}("${name}"`)),
    );

    expect(section).toContain("\n- Fuzzer: ");
    expect(testLinks.length).toBeGreaterThan(0);
    expect(missing.map(([line]) => line)).toEqual([]);
  },
);

import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.js";

test("the typed clients reject a misspelt command or a short position, and accept values that are not literals", () => {
  const flags = ["--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  const options = { cwd: ROOT, encoding: "utf8" } as const;
  const result = spawnSync("node_modules/.bin/tsc", [...flags, "tests/e2e/typed-client/usage.ts"], options);
  expect(result).toMatchObject({ stdout: "", status: 0 });
});

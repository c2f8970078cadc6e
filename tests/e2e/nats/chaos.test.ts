import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { ROOT } from "../../support/cli.js";

it("keeps every promise through a kill, a suspension and a partition of each kind of process", {
  timeout: 400_000,
}, async () => {
  const args = [join(ROOT, "dist/bench/chaos/main.js"), "--faults", "9", "--seed", "1", "--json"];

  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 390_000 });

  const { findings, inflicted, motions, counts } = JSON.parse(stdout);
  expect(findings).toEqual([]);
  expect(Object.keys(inflicted)).toHaveLength(9);
  expect(Math.min(motions, counts.verified)).toBeGreaterThan(0);
});

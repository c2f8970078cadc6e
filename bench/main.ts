/** Runs each `*.bench.ts` here, or those named, one after another and each in a process of its own. */
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";

const SUFFIX = ".bench.js";

const known = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const requested = process.argv.slice(2);

const unknown = requested.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". The benchmarks are: ${known.join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version} on ${availableParallelism()} cores of ${cpus()[0]?.model}`);

const failed = (requested.length > 0 ? requested : known).filter((name) => {
  console.log(`\n${name}`);
  const script = join(import.meta.dirname, name + SUFFIX);
  return spawnSync(process.execPath, ["--expose-gc", script], { stdio: "inherit" }).status !== 0;
});

if (failed.length > 0) {
  console.log(`\nMissed a target or did not finish: ${failed.join(", ")}`);
  process.exitCode = 1;
}

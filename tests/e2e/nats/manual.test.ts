import { execFile } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { resolveNatsServer } from "../../../bench/nats/nats-server.js";
import { findFreePort } from "../../../src/app/local-cluster.js";
import { ManagedProcess } from "../../../src/app/managed-process.js";
import { writeCell } from "../../support/cells.js";
import { createTempDirectory, registerCleanup } from "../../support/cleanup.js";
import { BASE_ENV, MAIN } from "../../support/cli.js";
import { extractCodeLines, readRepositoryFile } from "../../support/docs.js";

const PAGE = readRepositoryFile("docs/distributed.md");

/** Shell lines that enter a directory with a cell, and define `holdpoint` and a `nats-server` that listens on `port`. */
function buildPreamble(port: number) {
  const directory = createTempDirectory();
  const programs = {
    holdpoint: `"${process.execPath}" "${MAIN}"`,
    "nats-server": `"${resolveNatsServer()}" -p ${port}`,
  };
  const functions = Object.entries(programs).map(([name, program]) => `${name}() { exec ${program} "$@"; }`);

  copyFileSync(writeCell(), join(directory, "cell.yaml"));
  return [`cd "${directory}"`, ...functions];
}

it("sets up a cell as docs/distributed.md describes, with the metrics that it lists", async () => {
  const ports = { 4222: await findFreePort(), 7470: await findFreePort(), 7471: await findFreePort() };
  const section = PAGE.split(/^#+ /m).find((text) => text.startsWith("Setting it up"));
  const lines = extractCodeLines(
    section.replace(/4222|747[01]/g, (port) => ports[port]),
    "sh",
  );

  const preamble = buildPreamble(ports[4222]);
  let printed = "";
  for (const line of lines) {
    const buildShellArgs = (...more: string[]) => ["-ec", [...preamble, line, ...more].join("\n")];
    const runBash = async (args: string[]) => (await promisify(execFile)("bash", args, { env: BASE_ENV })).stdout;

    if (line.startsWith("export")) preamble.push(await runBash(buildShellArgs("export -p | grep HOLDPOINT_")));
    else if (!line.endsWith("# keeps running")) printed += await runBash(buildShellArgs());
    else {
      const terminal = new ManagedProcess({
        name: line,
        command: "bash",
        args: buildShellArgs(),
        readyPattern: /is ready|are ready|is up at/,
      });
      registerCleanup(() => terminal.stop("SIGKILL"));
      await terminal.start();
    }
  }
  expect(printed).toMatch(/arm.*idle.*The log is intact/s);

  const metrics = await (await fetch(`http://127.0.0.1:${ports[7470]}/metrics`)).text();
  expect(PAGE.match(/(?<=^\| `)holdpoint_\w+/gm).sort()).toEqual(metrics.match(/(?<=^# TYPE )holdpoint_\w+/gm).sort());
});

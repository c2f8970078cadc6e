import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { buildArmSource, buildJointMove, writeCell } from "../../support/cells.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { ROOT, runCli } from "../../support/cli.js";
import { pollValue } from "../../support/cluster.js";
import { extractCodeBlocks, readRepositoryFile } from "../../support/docs.js";
import { runNode } from "../../support/programs.js";
import { runMove, startServer } from "../../support/server.js";

const EXAMPLE = readFileSync(join(ROOT, "examples/slide-adapter.mjs"), "utf8");

function writeModule(code: string): string {
  const path = join(createTempDirectory(), "adapter.mjs");
  writeFileSync(path, code);
  return path;
}

/** The example, running freely, with a statement at the start of each step. */
function buildSourceWithStatement(statement: string) {
  const code = EXAMPLE.replace("step() {", `step() { ${statement};`).replace(
    "simulated: true,",
    "$& free_running: true,",
  );
  return { adapter: writeModule(code) };
}

describe("a user's own adapter", () => {
  it("logs to stderr, so that a command's JSON stays valid", async () => {
    const adapter = writeModule(`console.log("loading");\n${EXAMPLE}`);
    const { stdout, stderr } = await runCli(["check", writeCell({ slide: { adapter } }), "--json"]);

    expect([JSON.parse(stdout), stderr]).toEqual([expect.any(Object), expect.stringContaining("loading")]);
  });

  it("stops only its own source when it hangs, exits or throws", async () => {
    const broken = {
      hangs: buildSourceWithStatement("for (;;)"),
      exits: buildSourceWithStatement("process.exit(3)"),
      throws: buildSourceWithStatement("throw new Error('bang')"),
    };
    const server = await startServer({ cell: writeCell({ arm: buildArmSource({ adapter: "builtin" }), ...broken }) });

    const watching = Object.keys(broken).map(async (source) => {
      await pollValue(() => server.ana.observe({ source })).toMatchObject({ stopped: true, step: 0 });
    });
    expect(await runMove(server, buildJointMove(0.3, { source: "arm" }))).toMatchObject({ state: "verified" });
    await Promise.all(watching);

    const messages = (await server.ana.status()).sources.map(({ stops }) => stops.map(({ message }) => message).join());
    expect(messages).toEqual([
      "",
      ...["hanging or crashing", "hanging or crashing", "bang"].map((text) => expect.stringContaining(text)),
    ]);
    expect(await runMove(server, buildJointMove(0, { source: "arm" }))).toMatchObject({ state: "verified" });
  });

  it("is checked in its owner's tests as its page shows", async () => {
    const [example] = extractCodeBlocks(readRepositoryFile("docs/adapters.md"), "js");
    const code = example.replace("./slide-adapter.mjs", join(ROOT, "examples/slide-adapter.mjs"));
    const path = writeModule(code.replace('"holdpoint"', JSON.stringify(join(ROOT, "dist/src/index.js"))));

    expect(await runNode([path])).toEqual({ status: 0, stdout: "", stderr: "" });
  });

  it("is never loaded by a log, nor from a cell once its code has changed", async () => {
    const marker = join(createTempDirectory(), "loaded");
    const adapter = writeModule(
      `import { writeFileSync } from "node:fs"; writeFileSync(${JSON.stringify(marker)}, "");\n${EXAMPLE}`,
    );
    const server = await startServer({ cell: writeCell({ slide: { adapter } }) });
    await server.kill("SIGTERM");
    rmSync(marker);

    const runReplay = (...flags: string[]) => runCli(["replay", "--data", server.data, ...flags]);
    expect((await runReplay()).stdout).toContain("--cell");
    appendFileSync(adapter, "// edited\n");
    expect((await runReplay("--cell", server.cell)).stdout).toContain("have changed");
    expect(existsSync(marker)).toBe(false);
  });

  it.each([
    ["export const open = () => {};", "must have a default export"],
    ["export default { open() {} };", "must return { description, createSimulator }"],
    [EXAMPLE.replace("simulated: true", "simulated: false"), "`simulated` must be true"],
  ])("is refused at start-up with the cause: %#", async (code, cause) => {
    const { status, stderr } = await runCli(["check", writeCell({ slide: { adapter: writeModule(code) } })]);
    expect([status, stderr]).toEqual([2, expect.stringContaining(cause)]);
  });

  it("fails `repeat` and `conform` when it is not deterministic", async () => {
    const cell = writeCell({ slide: buildSourceWithStatement("vel[0] += Math.random() / 1e9") });

    expect(await runCli(["repeat", cell, "--runs", "2"])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("2 DIFFERENT"),
    });
    expect(await runCli(["conform", cell])).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/FAILED +the same inputs/),
    });
  });
});

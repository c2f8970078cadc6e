import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { connectAgent } from "../../support/agents.js";
import { buildArmSource, buildJointMove, writeCell } from "../../support/cells.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../../support/cli.js";
import { startCluster } from "../../support/cluster.js";
import { runMove, startServer } from "../../support/server.js";
import { buildOffsetCommand, buildToolSource, getSensorValues } from "../../support/sources.js";

const CELL = join(ROOT, "examples/every-source.yaml");
const IDS = ["arm", "rapier-arm", "mill", "pendulum", "recording", "slide"];

/** Commands each source that can be, and watches each that runs freely, with an agent's tools. */
async function exerciseEverySource(server, token: string) {
  const agent = await connectAgent(server.url, token);
  expect((await agent.sources()).data.sources).toMatchObject(IDS.map((id) => ({ id, state: "idle" })));

  const moves = {
    arm: buildJointMove(0.3),
    "rapier-arm": buildJointMove(0.3),
    mill: buildOffsetCommand(2),
    slide: buildJointMove(0.4, { target: "rail", unit: "m" }),
  };
  for (const [source, move] of Object.entries(moves)) {
    expect(await runMove(server, { source, ...move })).toMatchObject({ state: "verified" });
    expect((await agent.observe({ source })).data.entities[0].pos).toBeCloseTo(move.value, 2);
  }

  for (const source of ["pendulum", "recording"]) {
    const { data: first } = await agent.observe({ source });
    const { data: next } = await agent.observe({ source, window_s: 60 });
    expect(next.entities[0].pos).not.toBe(first.entities[0].pos);
    expect(next.window.readings[0].samples).toBe(3);
    expect((await agent.propose({ source, ...buildJointMove(0) })).error.code).toBe("capability");
  }

  await server.ana.changeTool({ source: "mill" });
  expect(getSensorValues((await agent.observe({ source: "mill" })).data).tool_age).toBe(1);
}

describe("the cell with every kind of source", () => {
  it("runs embedded, prints readable output, and replays", async () => {
    const server = await startServer({ cell: CELL });
    await exerciseEverySource(server, server.tokens.agent);

    const readOutput = async (...command: string[]) => (await server.runCommand(command)).stdout;
    expect(await readOutput("observe", "--source", "rapier-arm")).toMatch(/joint_1 +0\.\d+ rad .* force unknown/);
    expect(await readOutput("observe", "--source", "recording", "--window", "9")).toMatch(
      /elbow force +N\*m +0 +unknown/,
    );
    expect(await readOutput("change-tool", "--source", "mill")).toContain("mill has a new tool_1");
    await server.kill("SIGTERM");

    const alone = await runCli(["replay", "--data", server.data, "--json"]);
    const withCell = await runCli(["replay", "--data", server.data, "--cell", CELL, "--json"]);
    expect([alone, withCell].map(({ stdout }) => JSON.parse(stdout).outcome)).toEqual(["incomplete", "match"]);
  });

  it("runs over NATS", async () => {
    const cluster = await startCluster({ cell: CELL });
    const [node] = await Promise.all([cluster.addNode(), cluster.startAdapter(IDS)]);
    for (const id of IDS) await node.waitForState("idle", id);

    await exerciseEverySource(node, cluster.tokens.agent);
  });

  it("gives one hash for each source in fresh processes", async () => {
    const { status, stdout } = await runCli(["repeat", CELL, "--runs", "2", "--steps", "300", "--json"]);
    const { sources } = JSON.parse(stdout);

    expect(status).toBe(0);
    expect(sources.map(({ hashes }) => Object.values(hashes))).toEqual(IDS.map(() => [2]));
    expect(new Set(sources.flatMap(({ hashes }) => Object.keys(hashes))).size).toBe(IDS.length);
  });
});

describe("an engine", () => {
  /** The engines that are imported to serve these sources, on any thread. */
  async function listLoadedEngines(sources: object) {
    const directory = createTempDirectory();
    const [list, hooks, register] = ["loaded.txt", "hooks.mjs", "register.mjs"].map((name) => join(directory, name));
    writeFileSync(register, 'import { register } from "node:module"; register("./hooks.mjs", import.meta.url);');
    writeFileSync(
      hooks,
      `import { appendFileSync } from "node:fs";
       export const load = (url, context, next) => (appendFileSync(${JSON.stringify(list)}, url + "\\n"), next(url, context));`,
    );

    const up = ["up", writeCell(sources), "--data", directory, "--port", "0", "--json"];
    await spawnCli(up, { env: { NODE_OPTIONS: `--import ${register}` } }).waitForOutput(/url/);
    return ["@mujoco", "@dimforge", "fzstd", "ws"].filter((name) =>
      readFileSync(list, "utf8").includes(`node_modules/${name}/`),
    );
  }

  it("is loaded only when a source uses it", async () => {
    expect(await listLoadedEngines({ mill: buildToolSource(), arm: buildArmSource({ adapter: "builtin" }) })).toEqual(
      [],
    );
    expect(await listLoadedEngines({ arm: buildArmSource({ adapter: "rapier" }) })).toEqual(["@dimforge"]);
  });
});

describe("the tool-wear example", () => {
  it("scraps less with its agent on every seed, and plots it", async () => {
    const plot = join(createTempDirectory(), "scrap.svg");
    const { stdout } = await promisify(execFile)(process.execPath, [join(ROOT, "examples/tool-wear.mjs"), plot]);
    const rows = [...stdout.matchAll(/^ +\d+ +(\d+) +(\d+)$/gm)];

    expect(stdout).toContain("invented");
    expect(rows).toHaveLength(5);
    for (const [, none, agent] of rows) expect(Number(agent)).toBeLessThan(Number(none) / 2);
    expect(readFileSync(plot, "utf8").match(/<polyline/g)).toHaveLength(10);
  });
});

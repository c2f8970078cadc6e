import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, vi } from "vitest";
import { DEMO_CELL } from "../../src/cell/cell.js";
import { registerCleanup } from "../support/cleanup.js";
import { ROOT, runCli } from "../support/cli.js";
import { startServer } from "../support/server.js";

it("has the example's agent place the part with one approval, and replays that exactly", async () => {
  const server = await startServer({ cell: DEMO_CELL });
  const env = { HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: server.tokens.agent };
  const agent = promisify(execFile)(process.execPath, [join(ROOT, "dist/examples/pick-and-place/agent.js")], { env });
  registerCleanup(() => agent.child.kill());

  const getPendingProposal = async () => {
    const { pending } = (await server.requestV1("pending")).body;
    expect(pending).toHaveLength(1);
    return pending[0];
  };
  const { proposal_id, digest } = await vi.waitFor(getPendingProposal, { timeout: 60_000, interval: 200 });
  await server.ana.approve({ proposal_id, digest });

  const { stdout } = await agent;
  expect(stdout).toContain("The part is at (0.500, 0.200, 0.020).");
  const [, ...placed] = stdout.match(/It ended verified\. The part is at \((.*), (.*), (.*)\)/) ?? [];
  expect(placed.map(Number), stdout).toEqual([0.5, -0.25, 0.08].map((metres) => expect.closeTo(metres, 2)));

  await server.kill("SIGTERM");
  const replay = await runCli(["replay", "--data", server.data, "--json"]);
  expect([replay.status, JSON.parse(replay.stdout).outcome]).toEqual([0, "match"]);
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, transformSync } from "esbuild";
import { beforeAll, describe, expect, test } from "vitest";
import { DEMO_CELL } from "../../src/cell/cell.js";
import { AgentClient, RefusedError, UnreachableError } from "../../src/client/index.js";
import { openPage } from "../support/browser.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT } from "../support/cli.js";
import { extractCodeBlocks, readRepositoryFile } from "../support/docs.js";
import { runNode } from "../support/programs.js";
import { type Server, startServer } from "../support/server.js";

const MOVE = { command: "set_position_target", target: "shoulder_pan", value: -0.2, unit: "rad" };
const examples = extractCodeBlocks(readRepositoryFile("docs/library.md"), "ts");

let server: Server;

beforeAll(async () => {
  server = await startServer({ cell: DEMO_CELL });
});

function runExample(code: string, env = {}) {
  const path = join(createTempDirectory(), "example.mjs");
  const getBuildUrl = (name: string) => JSON.stringify(new URL(`../../dist/src/${name}`, import.meta.url));
  const resolvedCode = code
    .replace('"holdpoint"', getBuildUrl("index.js"))
    .replace('"holdpoint/client"', getBuildUrl("client/index.js"));
  writeFileSync(path, transformSync(resolvedCode, { loader: "ts" }).code);
  return runNode([path], env);
}

describe("the library page", () => {
  test("embeds a bridge in ten lines, and its process exits by itself", async () => {
    expect(examples).toHaveLength(3);
    expect(examples[0].trim().split("\n").length).toBeLessThanOrEqual(10);
    expect(await runExample(examples[0])).toEqual({ status: 0, stdout: "", stderr: "" });
  });

  test("changes a limit for one run", async () => {
    expect(await runExample(examples[1])).toEqual({ status: 0, stdout: "", stderr: "" });
  });

  test("stops a machine with one client, and is refused with the other", async () => {
    const env = { HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: server.tokens.ana, AGENT_TOKEN: server.tokens.agent };
    expect(await runExample(examples[2], env)).toEqual({ status: 0, stdout: "stopped\n", stderr: "" });
    await server.ana.clear();
  });
});

describe("an agent's client", () => {
  test("receives a decline, with its note", async () => {
    const agent = new AgentClient({ url: server.url, token: server.tokens.agent });
    const { proposal_id } = (await agent.propose(MOVE)).proposal;

    const ended = agent.ended(proposal_id);
    await server.ana.decline({ proposal_id, note: "Not now" });
    expect(await ended).toMatchObject({ state: "refused", code: "declined", note: "Not now" });
  });

  test("distinguishes a refusal from an unreachable server", async () => {
    const ownServer = await startServer();
    const [agent, unknownAgent] = [ownServer.tokens.agent, "hp_unknown"].map(
      (token) => new AgentClient({ url: ownServer.url, token }),
    );

    await expect(unknownAgent.sources()).rejects.toMatchObject({ code: "unauthorized", status: 401 });
    await expect(agent.propose({ reason: "x".repeat(70_000) })).rejects.toMatchObject({ code: "too_large" });
    await expect(agent.envelope({ source: "leg" })).rejects.toBeInstanceOf(RefusedError);

    await ownServer.kill("SIGTERM");
    await expect(agent.sources()).rejects.toBeInstanceOf(UnreachableError);
  });
});

test("in a browser, the bundled clients propose, approve and follow a move", async () => {
  const { outputFiles } = await build({
    stdin: { contents: 'export * from "holdpoint/client"', resolveDir: ROOT },
    bundle: true,
    write: false,
    globalName: "holdpoint",
  });
  const page = await openPage(`${server.url}/healthz`);
  await page.addScriptTag({ content: outputFiles[0].text });

  const outcome = await page.evaluate(
    async ({ tokens, args }) => {
      const agent = new holdpoint.AgentClient({ url: location.origin, token: tokens.agent });
      const ana = new holdpoint.OperatorClient({ url: location.origin, token: tokens.ana });
      const stream = ana.events();
      await stream.next();

      const { proposal, digest } = await agent.propose(args);
      await ana.approve({ proposal_id: proposal.proposal_id, digest });
      for await (const { events } of stream) if (events.some(({ type }) => type === "verified")) break;

      const refusal = await agent.propose({ ...args, value: 9 }).catch(({ code }) => code);
      return [(await agent.ended(proposal.proposal_id)).state, refusal];
    },
    { tokens: server.tokens, args: MOVE },
  );
  expect(outcome).toEqual(["verified", "range"]);
});

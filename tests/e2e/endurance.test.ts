import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { AgentClient } from "../../src/client/agent-client.js";
import { SESSION_KEY_HEADER } from "../../src/client/operator-client.js";
import { buildJointMove } from "../support/cells.js";
import { createTempDirectory, registerCleanup } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { runMove, type Server, startMove, startServer } from "../support/server.js";
import { buildJsonHeaders } from "../support/server-http.js";

const POLL_OPTIONS = { timeout: 60_000, interval: 20 };
const getJointAngle = async ({ ana }: Server) => (await ana.observe()).entities[0].pos;
const getSourceStatus = async ({ ana }: Server) => (await ana.status()).sources[0];

let sharedServer: Server;
let stalledResponse: Promise<string>;

/** The slow client is started first, so that its ten seconds pass while the other tests run. */
beforeAll(async () => {
  sharedServer = await startServer();
  const socket = connect(Number(new URL(sharedServer.url).port), "127.0.0.1");
  socket.write("POST /v1/propose HTTP/1.1\r\nHost: 127.0.0.1\r\n");
  stalledResponse = text(socket).catch(String);
});

/** A limit on the size of files makes every write fail, as on a full disk, and needs no root. */
describe("a full disk", () => {
  const FULL_DISK_WRAPPER = ["prlimit", "--fsize=0"];
  const setFileSizeLimit = ({ child }: Server, bytes: string) =>
    execFileSync("prlimit", [`--pid=${child.pid}`, `--fsize=${bytes}:`]);

  test("ends a move and refuses more, a stop still holds, and with space again nothing is missing", async () => {
    const server = await startServer({ pace: 1 });
    const proposal_id = await startMove(server, buildJointMove(-1.5, { speed: 0.1 }));
    await expect.poll(() => getJointAngle(server), POLL_OPTIONS).toBeLessThan(-0.001);

    setFileSizeLimit(server, "0");
    await expect
      .poll(async () => (await getSourceStatus(server)).trouble, POLL_OPTIONS)
      .toMatch(/The log could not be written/);
    await expect(server.ben.propose(buildJointMove(0.1))).rejects.toMatchObject({
      code: "log_unavailable",
      status: 503,
    });
    const { stop_id, ...stop } = await server.ana.stop();
    expect(stop).toMatchObject({ stopped: true, recorded: false });

    setFileSizeLimit(server, "unlimited");
    await expect
      .poll(() => getSourceStatus(server), POLL_OPTIONS)
      .toMatchObject({ state: "stopped", at_rest: true, trouble: null });
    expect((await getSourceStatus(server)).stops).toContainEqual(
      expect.objectContaining({ stop_id, by: "person:ana" }),
    );
    expect(await server.ana.show(proposal_id)).toMatchObject({ state: "stopped" });
    expect(await getJointAngle(server)).toBeGreaterThan(-1);

    await server.kill("SIGTERM");
    expect((await runCli(["replay", "--data", server.data])).stdout).toContain("Exact match");
  });

  test("makes the server unready and the source offline, and a person can still sign in and stop", async () => {
    const server = await startServer({ pace: 1 });
    const checkReadiness = async () => {
      const response = await fetch(`${server.url}/readyz`);
      return [response.status, await response.text()];
    };

    setFileSizeLimit(server, "0");
    expect(await checkReadiness()).toEqual([503, "The log cannot be written: EFBIG: file too large.\n"]);
    setFileSizeLimit(server, "unlimited");
    expect(await checkReadiness()).toEqual([200, "ready\n"]);

    await startMove(server, buildJointMove(-1.5, { speed: 0.1 }));
    await expect.poll(() => getJointAngle(server), POLL_OPTIONS).toBeLessThan(-0.001);
    // A small file can still be written, and the log cannot grow.
    setFileSizeLimit(server, "70000");
    await expect.poll(checkReadiness, POLL_OPTIONS).toEqual([503, expect.stringContaining("could not be written")]);
    setFileSizeLimit(server, "0");

    const agent = new AgentClient({ url: server.url, token: server.tokens.agent });
    expect(await agent.observe()).toMatchObject({ state: "offline" });
    expect((await agent.sources()).sources).toMatchObject([{ state: "offline" }]);

    const code = (await server.ana.signInLink()).url.split("/").at(-1);
    const signIn = (body: object) =>
      fetch(`${server.url}/v1/session`, { method: "POST", headers: buildJsonHeaders(), body: JSON.stringify(body) });
    for (const response of [await signIn({ code }), await signIn({ token: server.tokens.viewer })]) {
      const cookie = response.headers.get("set-cookie").split(";")[0];
      const headers = { ...buildJsonHeaders(), cookie, [SESSION_KEY_HEADER]: (await response.json()).key };
      const stop = await fetch(`${server.url}/v1/stop`, { method: "POST", headers, body: "{}" });
      expect(await stop.json()).toMatchObject({ stopped: true, held: true, recorded: false });
    }
    expect((await signIn({ code })).status).toBe(401);

    setFileSizeLimit(server, "unlimited");
    await expect.poll(checkReadiness, POLL_OPTIONS).toEqual([200, "ready\n"]);
  });

  test("approves nothing, is reported at shutdown, and loses no pending proposal", async () => {
    const server = await startServer();
    const { proposal, digest } = await server.ben.propose(buildJointMove(0.3));
    const approval = { proposal_id: proposal.proposal_id, digest };

    setFileSizeLimit(server, "0");
    await expect(server.ana.approve(approval)).rejects.toMatchObject({ code: "log_unavailable" });
    const { status, stderr } = await server.kill("SIGTERM");
    expect([status, stderr]).toEqual([2, expect.stringContaining(`The log in ${server.data} cannot be used`)]);

    const next = await startServer({ cell: server.cell, data: server.data });
    expect((await next.ana.pending()).pending).toMatchObject([{ ...approval, approvals: [] }]);
    expect(await getJointAngle(next)).toBeCloseTo(0, 1);
  });

  test("leaves a cell that `init --force` was to replace, and no part of a token", async () => {
    const cwd = createTempDirectory();
    writeFileSync(join(cwd, "cell.yaml"), "org: mine");

    for (const command of ["init arm2 --force", "token add person:ana --data ."]) {
      const result = await runCli(command.split(" "), { cwd, wrapperCommand: FULL_DISK_WRAPPER });
      expect(result).toMatchObject({
        status: 2,
        stdout: "",
        stderr: expect.stringMatching(/^Cannot write in .*EFBIG/),
      });
    }
    expect(readFileSync(join(cwd, "cell.yaml"), "utf8")).toBe("org: mine");
    expect(readdirSync(cwd, { recursive: true }).sort()).toEqual(["cell.yaml", "tokens"]);
  });
});

describe("a data directory", () => {
  let first: Server;
  beforeAll(async () => {
    first = await startServer();
    await runMove(first, buildJointMove(0.3));
    await first.kill("SIGTERM");
  });

  function copyDataDirectory(): string {
    const data = join(createTempDirectory(), "données du robot");
    cpSync(first.data, data, { recursive: true });
    return data;
  }

  test("that is read-only is named and not served, and can still be verified", async () => {
    const data = copyDataDirectory();
    for (const name of ["log.db", "lock.db", "."]) chmodSync(join(data, name), 0o500);
    registerCleanup(() => chmodSync(data, 0o700));
    // Root ignores file permissions unless it drops CAP_DAC_OVERRIDE.
    const wrapperCommand =
      process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] : [];

    const up = await runCli(["up", first.cell, "--data", data, "--port", "0"], { wrapperCommand });
    expect(up).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(`The log in ${data} cannot`) });
    expect(await runCli(["verify", "--data", data], { wrapperCommand })).toMatchObject({ status: 0 });
  });

  test.each([
    ["is not a database", (bytes: Buffer) => bytes.fill("?", 0, 100)],
    ["has zeroed pages", (bytes: Buffer) => bytes.fill(0, 2 * 4096, bytes.length - 4096)],
    ["is truncated", (bytes: Buffer) => bytes.subarray(0, bytes.length / 2)],
    ["is emptied", (bytes: Buffer) => bytes.subarray(0, 0)],
  ])("whose log %s is named, not served and not changed", async (_, corrupt) => {
    const data = copyDataDirectory();
    const corrupted = corrupt(readFileSync(join(data, "log.db")));
    writeFileSync(join(data, "log.db"), corrupted);

    for (const command of [["up", first.cell, "--port", "0"], ["verify"]]) {
      const { status, stderr } = await runCli([...command, "--data", data]);
      expect(stderr).toMatch(
        /^The log in .*données du robot cannot be .*(malformed|not a database|is empty|no such table)/,
      );
      expect(status).toBe(2);
    }
    expect(readFileSync(join(data, "log.db")).equals(corrupted)).toBe(true);
  });

  test("that was copied after a crash without its write-ahead log is not treated as new", async () => {
    const crashed = await startServer();
    await crashed.kill("SIGKILL");
    rmSync(join(crashed.data, "log.db-wal"));

    const up = await runCli(["up", crashed.cell, "--port", "0", "--data", crashed.data]);
    expect(up).toMatchObject({ status: 2, stderr: expect.stringContaining("cannot be opened") });
  });
});

test("a clock set back expires pending proposals instead of extending them, and the log still replays", async () => {
  const clockScript = `const { now } = Date;
    process.on("SIGUSR2", () => { Date.now = () => now() - 3_600_000; process.stdout.write("set back"); });`;
  const server = await startServer({
    env: { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(clockScript)}` },
  });
  const { proposal, digest } = await server.ben.propose(buildJointMove(0.3));

  server.child.kill("SIGUSR2");
  await server.waitForOutput(/set back/);
  const approval = server.ana.approve({ proposal_id: proposal.proposal_id, digest });
  await expect(approval).rejects.toMatchObject({ code: "expired" });

  expect((await runMove(server, buildJointMove(0.2))).state).toBe("verified");
  await server.kill("SIGTERM");
  expect((await runCli(["replay", "--data", server.data])).stdout).toContain("Exact match");
});

test("a deeply nested tool call is refused with a code, and the next is served", async () => {
  const nested = `${"[".repeat(30_000)}${"]".repeat(30_000)}`;
  const params = `{"name":"physical_propose_action","arguments":{"steps":${nested}}}`;
  const response = await fetch(`${sharedServer.url}/mcp`, {
    method: "POST",
    headers: { ...buildJsonHeaders(sharedServer.tokens.agent), accept: "application/json, text/event-stream" },
    body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`,
  });

  expect((await response.json()).result.structuredContent.error.code).toMatch(/^(bad_arguments|invalid_value)$/);
  expect((await runMove(sharedServer, buildJointMove(0.1))).state).toBe("verified");
});

test("a client that never finishes its headers gets 408 and is disconnected", async () => {
  expect(await stalledResponse).toMatch(/^HTTP\/1.1 408 /);
});

import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { runMove, type Server, startMove, startServer } from "../support/server.js";
import { readDataDirectoryEvents } from "../support/server-log.js";

const restartServer = ({ cell, data }: Server) => startServer({ cell, data });
const runVerify = (data: string) => runCli(["verify", "--data", data]);
const getJointAngle = async ({ ana }: Server) => (await ana.observe()).entities[0].pos;

/** A server whose arm is part of the way through a move of several seconds. */
async function startServerMidMove() {
  const server = await startServer({ pace: 1 });
  const proposal_id = await startMove(server, buildJointMove(-1.5));
  await expect.poll(() => getJointAngle(server), { timeout: 20_000, interval: 20 }).toBeLessThan(-0.01);
  return { server, proposal_id };
}

test("a paced move is held where it was when its process was suspended, and replays", async () => {
  const { server, proposal_id } = await startServerMidMove();
  server.child.kill("SIGSTOP");
  await setTimeout(1200);
  server.child.kill("SIGCONT");

  expect(await server.ana.apply(proposal_id)).toMatchObject({ state: "stopped", code: "stalled" });
  expect(await getJointAngle(server)).toBeGreaterThan(-1.4);
  expect(JSON.parse((await runCli(["replay", "--data", server.data, "--json"])).stdout).outcome).toBe("match");
});

describe("a restart", () => {
  test("after kill -9 in mid-move, the move is interrupted and never repeated, and the stop is latched", async () => {
    const { server, proposal_id } = await startServerMidMove();
    await server.kill("SIGKILL");
    const lastSlice = (await readDataDirectoryEvents(server.data)).findLast(({ type }) => type === "slice_applied");

    const next = await restartServer(server);
    expect(await next.ana.show(proposal_id)).toMatchObject({ state: "stopped", code: "interrupted" });
    expect((await next.ana.status()).sources).toMatchObject([{ state: "stopped", at_rest: true }]);
    expect(await next.requestV1("propose", buildJointMove(0.1))).toMatchObject({
      status: 423,
      body: { error: { code: "stopped" } },
    });

    const holdAngle = await getJointAngle(next);
    expect(Math.abs(holdAngle - lastSlice.readings.pos[0])).toBeLessThan(0.01);

    await next.ana.clear();
    expect((await runMove(next, buildJointMove(0.2, { target: "joint_2" }))).state).toBe("verified");
    expect(await getJointAngle(next)).toBeCloseTo(holdAngle, 1);

    const proposalEvents = (await readDataDirectoryEvents(server.data)).filter(
      (event) => event.proposal_id === proposal_id,
    );
    expect(proposalEvents.filter(({ type }) => type === "move_started")).toHaveLength(1);
    expect(proposalEvents.find(({ type }) => type === "hold_began").step).toBe(lastSlice.step);
    expect((await runVerify(server.data)).status).toBe(0);
  });

  test("after kill -9 while idle, the source is stopped and waiting proposals still wait", async () => {
    const server = await startServer();
    const { proposal, digest } = await server.ben.propose(buildJointMove(0.3));
    await server.kill("SIGKILL");

    const next = await restartServer(server);
    expect((await next.ana.status()).sources).toMatchObject([{ state: "stopped", pending: 1 }]);

    await next.ana.clear();
    await next.ana.approve({ proposal_id: proposal.proposal_id, digest });
    expect((await next.ana.apply(proposal.proposal_id)).state).toBe("verified");
  });

  test("after a clean shutdown, the arm is where it was, not stopped, and a retried key gets its first answer", async () => {
    const server = await startServer();
    await runMove(server, buildJointMove(0.3));
    const args = buildJointMove(0.1, { idempotency_key: "first" });
    const [before, first] = [await server.ana.observe(), await server.ben.propose(args)];
    expect((await server.kill("SIGTERM")).status).toBe(0);

    const next = await restartServer(server);
    expect(await next.ana.observe()).toMatchObject({ stopped: false, step: before.step, entities: before.entities });
    const repeat = { repeated: true, state: "proposed", code: null, next: expect.stringContaining(first.next) };
    expect(await next.ben.propose(args)).toEqual({ ...first, ...repeat });
    await expect(next.ben.propose({ ...args, value: 0.2 })).rejects.toMatchObject({ code: "idempotency_conflict" });
  });

  test("Ctrl-C in mid-move holds the arm, and that stop survives", async () => {
    const { server, proposal_id } = await startServerMidMove();
    expect((await server.kill("SIGINT")).status).toBe(0);

    const next = await restartServer(server);
    expect(await next.ana.show(proposal_id)).toMatchObject({ state: "stopped", code: "shutdown" });
    expect((await next.ana.status()).sources).toMatchObject([{ state: "stopped", at_rest: true }]);
    expect(await getJointAngle(next)).toBeGreaterThan(-1.4);
  });
});

describe("a second `up`", () => {
  let first: Server;
  beforeAll(async () => {
    first = await startServer();
  });

  test("on the same data directory is refused, and the first keeps running", async () => {
    const second = await runCli(["up", first.cell, "--data", first.data, "--port", "0"]);

    expect(second.status).toBe(2);
    expect(second.stderr).toContain(`Another Holdpoint is running on ${first.data}`);
    expect((await runMove(first, buildJointMove(0.2))).state).toBe("verified");
  });

  test("on the same port is refused, and leaves its own source unstopped", async () => {
    const data = createTempDirectory();
    const second = await runCli(["up", first.cell, "--data", data, "--port", new URL(first.url).port]);
    expect(second).toMatchObject({ status: 2, stderr: expect.stringContaining("in use") });

    const next = await startServer({ cell: first.cell, data });
    expect((await next.ana.status()).sources).toMatchObject([{ state: "idle" }]);
  });
});

describe("one changed byte in the log", () => {
  const REASON = "make room for the gearbox";
  let original: string;
  let seq: number;

  beforeAll(async () => {
    const server = await startServer();
    await runMove(server, buildJointMove(0.3, { reason: REASON }));
    await server.kill("SIGTERM");
    original = server.data;
    seq = (await readDataDirectoryEvents(original)).find(({ type }) => type === "proposed").seq;
    expect((await runVerify(original)).status).toBe(0);
  });

  function copyAndModifyLog(modify: (file: string) => void): string {
    const data = createTempDirectory();
    cpSync(original, data, { recursive: true });
    modify(join(data, "log.db"));
    return data;
  }

  const createSqlEdit = (sql: string) => (file: string) => {
    using database = new DatabaseSync(file);
    database.exec(sql);
  };
  const createBitFlip = (mask: number) => (file: string) => {
    const bytes = readFileSync(file);
    bytes[bytes.indexOf(REASON)] ^= mask;
    writeFileSync(file, bytes);
  };

  test.each([
    ["edited through SQL", createSqlEdit("UPDATE events SET text = replace(text, 'gearbox', 'gearboy')")],
    ["flipped in the database file", createBitFlip(0x01)],
    ["flipped in the database file into invalid UTF-8", createBitFlip(0x80)],
  ])("makes `verify` fail and name the event: %s", async (_, modify) => {
    const { status, stdout } = await runVerify(copyAndModifyLog(modify));

    expect(status).toBe(1);
    expect(stdout).toContain(`The log of arm is broken at event ${seq}:`);
  });

  test("after the last checkpoint keeps `up` from starting, so nothing moves", async () => {
    const last = "(SELECT max(seq) FROM events)";
    const data = copyAndModifyLog(
      createSqlEdit(`UPDATE events SET text = replace(text, '"arm"', '"arn"') WHERE seq = ${last}`),
    );

    const { status, stderr } = await runCli(["up", writeCell(), "--data", data, "--port", "0"]);
    expect(status).toBe(1);
    expect(stderr).toMatch(/The log of arm is broken at event \d+/);
  });
});

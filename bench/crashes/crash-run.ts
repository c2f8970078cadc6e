import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { openDevice } from "../../src/app/adapters.js";
import { backUpLog } from "../../src/app/backup.js";
import { withLogReader } from "../../src/app/log-reader.js";
import { restoreLog } from "../../src/app/restore.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import { TokenFolder } from "../../src/identity/token-folder.js";
import { addToken, identityOf } from "../../src/identity/tokens.js";
import { loadSource } from "../../src/log/load.js";
import { SqliteLog } from "../../src/log/sqlite/sqlite-log.js";
import { verifyLog } from "../../src/log/verify.js";
import { replayLog } from "../../src/replay/replay.js";
import { SeededRandom } from "../chaos/seeded-random.js";
import { createTempDirectory } from "../files.js";
import { type CommandProcess, spawnCommand } from "./command-process.js";
import { Traffic } from "./traffic.js";

export const SOURCES = ["left", "right"];

/** The longest delay before a kill, by phase. It adapts, so that kills cover a phase on a machine of any speed. */
const maxDelaysMs = {
  "first start": 300,
  restart: 300,
  requests: 300,
  checkpoint: 20,
  backup: 300,
  export: 200,
  restore: 100,
};
export type Phase = keyof typeof maxDelaysMs;
export const PHASES = Object.keys(maxDelaysMs) as Phase[];

/** The life of one data directory. A method throws if anything is lost, half written, or does not start. */
export class CrashRun {
  readonly traffic: Traffic;
  /** The phase of each kill so far. */
  readonly kills: Phase[] = [];
  private readonly random: SeededRandom;
  private readonly data = createTempDirectory();
  private tokens: string[] = [];
  private server: { process: CommandProcess; clients: [OperatorClient, OperatorClient] } | undefined;

  constructor(
    private readonly cell: string,
    seed: string,
  ) {
    this.random = new SeededRandom(seed);
    this.traffic = new Traffic(SOURCES, `${seed} traffic`);
  }

  /** Adds nothing to `kills` if the process ends first. */
  killDuring(phase: Phase): Promise<void> {
    if (phase === "first start" || phase === "restart") return this.killDuringStart(phase);
    if (phase === "requests" || phase === "checkpoint") return this.killServer(phase);
    return phase === "restore" ? this.killRestore() : this.killCopy(phase);
  }

  /** Restarts the server if it was killed, shuts it down, checks the whole log, and returns its event count. */
  async finish(): Promise<number> {
    const { process } = await this.startServer();
    process.child.kill("SIGTERM");
    await process.waitForKill();

    const replay = await withLogReader(undefined, { data: this.data }, (log) => replayLog(log, { open: openDevice }));
    assert.equal(replay.outcome, "match", JSON.stringify(replay));
    return this.checkLog(undefined, this.data, this.traffic.acknowledged);
  }

  private spawnServer(): CommandProcess {
    return spawnCommand("up", this.cell, "--data", this.data, "--port", "0", "--pace", "max", "--json");
  }

  private async startServer() {
    if (this.server) return this.server;

    const store = new TokenFolder(this.data);
    if (this.tokens.length === 0) {
      this.tokens = await Promise.all(["person:ben", "person:ana"].map((id) => addToken(store, identityOf(id))));
    }
    const process = this.spawnServer();
    const { url } = JSON.parse(await process.waitForFirstLine());
    const createClient = (index: number) => new OperatorClient({ url, token: this.tokens[index] });
    this.server = { process, clients: [createClient(0), createClient(1)] };
    return this.server;
  }

  /** `ended` resolves at the end of the phase. */
  private async killAtRandom(process: CommandProcess, phase: Phase, ended: Promise<unknown> = process.closed) {
    const isInPhase = await Promise.race([
      delay(this.random.nextNumber(0, maxDelaysMs[phase]), true),
      ended.then(() => false),
    ]);
    if (phase !== "requests") maxDelaysMs[phase] *= isInPhase ? 1.1 : 0.6;
    await this.killNow(process, phase);
  }

  private async killNow(process: CommandProcess, phase: Phase): Promise<void> {
    process.child.kill("SIGKILL");
    if (await process.waitForKill()) this.kills.push(phase);
  }

  /** A first start must be this run's first phase. Its kill comes soon after the first file of the log appears. */
  private async killDuringStart(phase: Phase): Promise<void> {
    if (this.server) await this.killServer("requests");

    const process = this.spawnServer();
    if (phase === "restart") return this.killAtRandom(process, phase, process.waitForFirstLine());

    await process.waitForFile(this.data, "log.db");
    await delay(this.random.nextNumber(0, 1) ** 3 * maxDelaysMs[phase]);
    await this.killNow(process, phase);
  }

  /** A shutdown writes each source's checkpoint, and then moves the WAL into the database file. */
  private async killServer(phase: Phase): Promise<void> {
    const { process, clients } = await this.startServer();
    this.server = undefined;
    const requests = this.traffic.sendRequests(...clients);
    // The first requests of a process are slow.
    const [{ length }, deadlineMs] = [this.traffic.acknowledged, performance.now() + 60_000];
    while (this.traffic.acknowledged.length === length) {
      assert.ok(performance.now() < deadlineMs, "the restarted server has granted no request in 60 s");
      await delay(5);
    }

    if (phase === "checkpoint") {
      await delay(this.random.nextNumber(0, maxDelaysMs.requests));
      process.child.kill("SIGTERM");
    }
    await this.killAtRandom(process, phase);
    await requests;
  }

  private async killCopy(command: "backup" | "export"): Promise<void> {
    const { clients } = await this.startServer();
    const directory = createTempDirectory();
    const path = join(directory, "copy.zip");
    const acknowledged = [...this.traffic.acknowledged];

    const process = spawnCommand(command, "--data", this.data, "--out", path);
    await process.waitForFile(directory, "copy.zip");
    const load = new AbortController();
    const killing = this.killAtRandom(process, command).finally(() => load.abort());
    await Promise.all([killing, this.traffic.sendRequests(...clients, load.signal)]);

    const isWritten = process.child.exitCode === 0 || existsSync(path);
    assert.deepEqual(readdirSync(directory), isWritten ? ["copy.zip"] : [], `the files that ${command} left`);
    if (isWritten) await this.checkLog(path, this.data, acknowledged);
  }

  private async killRestore(): Promise<void> {
    await this.startServer();
    const [path, data] = [join(createTempDirectory(), "backup.zip"), createTempDirectory()];
    const acknowledged = [...this.traffic.acknowledged];
    await backUpLog({ data: this.data }, path);

    const process = spawnCommand("restore", path, "--data", data);
    await process.waitForFile(data, "restoring.db");
    await this.killAtRandom(process, "restore");

    if (!existsSync(join(data, "log.db"))) {
      await assert.rejects(SqliteLog.open(data), /a restore into it did not finish/);
      await restoreLog(path, { data });
    }
    await this.checkLog(undefined, data, acknowledged);
    await withLogReader(undefined, { data }, async (log) => {
      for (const source of SOURCES) assert.equal((await loadSource(log, source)).state.stop?.code, "restored");
    });
  }

  private checkLog(bundle: string | undefined, data: string, acknowledged: string[]): Promise<number> {
    return withLogReader(bundle, { data }, async (log) => {
      const verification = await verifyLog(log);
      assert.ok(verification.ok, JSON.stringify(verification));
      assert.deepEqual(await this.traffic.findLostEvents(log, acknowledged), [], "acknowledged events that are lost");
      return verification.events;
    });
  }
}

/** `npm run chaos`: three servers, two nodes and two MuJoCo adapters under continuous proposals, and faults on each. */
import { randomInt } from "node:crypto";
import { cpSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { withJetStreamLog } from "../../src/app/broker.js";
import { createIntegerParser, createJsonOption } from "../../src/cli/options.js";
import { printError, printResult } from "../../src/cli/terminal/output.js";
import { connectToNats } from "../../src/nats/connection.js";
import { subscribeJson } from "../../src/nats/messages.js";
import { retryTransientErrors } from "../../src/nats/stores.js";
import { SUBJECTS } from "../../src/nats/subjects.js";
import { Report } from "../../src/protocol/runner-messages.js";
import { OPERATOR_IDS, pollUntil, startServers, writeArmCell } from "../nats/cell.js";
import { FaultProxies } from "../nats/fault-proxies.js";
import { auditRun } from "./audit.js";
import { describeFault, generateFaultRounds, injectFault } from "./faults.js";
import { ReportAuditor } from "./report-auditor.js";
import { SeededRandom } from "./seeded-random.js";
import { Traffic } from "./traffic.js";

const SOURCES = ["left", "right"];
const RECOVERY_TIMEOUT_MS = 120_000;

const options = new Command("npm run chaos --")
  .option("--faults <n>", "how many faults to inject", createIntegerParser(1, 100_000), 200)
  .option("--seed <n>", "fixes the faults and their order", createIntegerParser(0, 2 ** 32), randomInt(2 ** 32))
  .addOption(createJsonOption())
  .parse()
  .opts<{ faults: number; seed: number; json?: boolean }>();

const proxies = new FaultProxies();
const flags = await proxies.createAdvertiseFlags();

const cell = writeArmCell(SOURCES, "mujoco");
const { cluster, tokens } = await startServers(
  { cell, servers: 3, getProxyPort: proxies.createProxy, flags },
  OPERATOR_IDS,
);
const auditConnection = await connectToNats(cluster.getNatsAddress("node"), "chaos auditor");
const auditors = new Map(SOURCES.map((source) => [source, subscribeAuditor(source)]));

for (const source of SOURCES) await cluster.startAdapter([source]);
for (const _ of [1, 2]) await cluster.startNode({ flags: ["--pace", "3"] });

const urls = cluster.nodes.map(({ url }) => url);
const traffic = SOURCES.map(
  (source) => new Traffic(source, urls, tokens, new SeededRandom(`${options.seed} ${source}`)),
);
for (const generator of traffic) generator.start();

const inflicted: Record<string, number> = {};
const failures = await injectAllFaults();
await Promise.all(traffic.map((generator) => generator.stop()));

// The audit reads what is on disk after the nodes have exited and every server has been killed at once.
await Promise.all(cluster.nodes.map((node) => node.stop()));
await Promise.all([...cluster.adapters, ...cluster.servers].map((child) => child.stop("SIGKILL")));
await Promise.all(cluster.servers.map((server) => server.start()));

const calls = traffic.flatMap((generator) => generator.calls);
const audit = await withJetStreamLog(cluster.getNatsAddress("node"), (log) =>
  retryTransientErrors(() => auditRun(log, calls, auditors)),
);
const findings = [...failures, ...audit.findings];
await cluster.close("SIGKILL");

const duration_s = Math.round(process.uptime());
printResult(options, { seed: options.seed, duration_s, inflicted, ...audit, findings }, () => [
  `Seed ${options.seed}, ${duration_s} s. Faults: ${formatCounts(inflicted)}.`,
  `Audited ${audit.events} events, ${audit.answers} answers and ${audit.motions} motions reported on the broker.`,
  `Events: ${formatCounts(audit.counts)}.`,
  ...(findings.length > 0
    ? findings
    : ["Nothing was lost, moved unapproved or run twice, no old owner was obeyed, and the log replays exactly."]),
]);
if (findings.length > 0) printError(`The servers' data and each process's output are in ${copyClusterDirectory()}.`);
process.exit(findings.length > 0 ? 1 : 0);

/** Each round starts only once every source is moving again, so that no fault is wasted on a cell that is down. */
async function injectAllFaults(): Promise<string[]> {
  let count = 0;
  if (!(await waitForProgress("verified"))) return ["No move was verified before the first fault."];

  for (const round of generateFaultRounds(options.faults, cluster, new SeededRandom(String(options.seed)))) {
    count += round.length;
    const description = round.map(describeFault).join(", ");
    printError(`${count}/${options.faults}: ${description}`);

    await Promise.all(round.map((fault) => injectFault(fault, proxies)));
    for (const { action, kind } of round) inflicted[`${action} ${kind}`] = (inflicted[`${action} ${kind}`] ?? 0) + 1;

    const hasRecovered = await waitForProgress("ended");
    const exited = cluster.processes.find(({ pid }) => pid === undefined);
    if (exited) return [`${exited.name} ended by itself after: ${description}.`];
    if (!hasRecovered) return [`The cell did not recover from: ${description}.`];
  }
  return (await waitForProgress("verified")) ? [] : ["No move was verified after the last fault."];
}

function waitForProgress(count: "ended" | "verified"): Promise<boolean> {
  const before = traffic.map((generator) => generator[count]);
  return pollUntil(() => traffic.every((generator, index) => generator[count] !== before[index]), RECOVERY_TIMEOUT_MS);
}

function subscribeAuditor(source: string): ReportAuditor {
  const auditor = new ReportAuditor();
  subscribeJson(auditConnection, SUBJECTS.reports(source), (body) => {
    const report = Report.safeParse(body).data;
    if (report) auditor.recordReport(report);
  });
  return auditor;
}

function formatCounts(counts: Record<string, number>): string {
  return Object.entries(counts)
    .sort()
    .map(([name, count]) => `${count} ${name}`)
    .join(", ");
}

function copyClusterDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), "holdpoint-chaos-"));
  cpSync(cluster.options.directory, directory, { recursive: true });
  return directory;
}

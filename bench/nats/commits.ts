import { withBroker } from "../../src/app/broker.js";
import { sha256 } from "../../src/events/digest.js";
import { GENESIS } from "../../src/log/chain.js";
import { JetStreamLog } from "../../src/log/jetstream/jetstream-log.js";
import type { Head } from "../../src/log/log.js";
import { measureMs, reportMetric } from "../measure.js";
import { startServers, writeArmCell } from "./cell.js";

const WRITERS = 50;
const COMMITS_EACH = 60;
const TEXT = JSON.stringify("x".repeat(2000));

/** All sources share one stream, so its rate of durable commits bounds a cell however many nodes it has. */
export async function measureCommits(servers: 1 | 3): Promise<void> {
  const { cluster } = await startServers({ cell: writeArmCell(["arm"], "builtin"), servers }, []);

  const timeMs = await withBroker(cluster.getNatsAddress("node"), async (connection) => {
    const log = await JetStreamLog.open(connection);
    return await measureMs(() =>
      Promise.all(Array.from({ length: WRITERS }, (_, index) => writeCommits(log, `arm_${index}`))),
    );
  });
  await cluster.close("SIGKILL");

  const name = `durable commits of 2 kB from ${WRITERS} writers, on ${servers === 1 ? "one server" : "three servers"}`;
  reportMetric(name, (1000 * WRITERS * COMMITS_EACH) / timeMs, { unit: "/s" });
}

async function writeCommits(log: JetStreamLog, source: string): Promise<void> {
  let head: Head = GENESIS;

  while (head.seq < COMMITS_EACH) {
    const event = { seq: head.seq + 1, hash: sha256(head.hash), text: TEXT };
    await log.append(source, head, [event]);
    head = event;
  }
}

/** Verifies or replays a data directory, and prints the peak memory after `earlySeq` events and at the end, as JSON. */
import { openDevice } from "../src/app/adapters.js";
import { SqliteReader } from "../src/log/sqlite/sqlite-reader.js";
import { verifyLog } from "../src/log/verify.js";
import { replayLog } from "../src/replay/replay.js";
import { readPeakMemoryMb } from "./memory.js";

const [operation, data, earlySeq] = process.argv.slice(2) as ["verify" | "replay", string, string];

const log = await SqliteReader.open(data);
const read = log.read.bind(log);
let earlyMb = 0;

log.read = async function* (...range) {
  for await (const batch of read(...range)) {
    if ((batch[0]?.seq ?? 0) > Number(earlySeq)) earlyMb ||= readPeakMemoryMb();
    yield batch;
  }
};

const result = operation === "verify" ? await verifyLog(log) : await replayLog(log, { open: openDevice });
if ("ok" in result ? !result.ok : result.outcome !== "match") throw new Error(JSON.stringify(result));
console.log(JSON.stringify({ events: result.events, earlyMb, endMb: readPeakMemoryMb() }));
await log.close();

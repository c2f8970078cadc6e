import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { openDevice } from "../../src/app/adapters.js";
import type { Event } from "../../src/events/events.js";
import { writeBundle } from "../../src/export/bundle-writer.js";
import { BundleReader } from "../../src/log/bundle/bundle-reader.js";
import { chainEvents, GENESIS, iterateEvents } from "../../src/log/chain.js";
import type { LogReader } from "../../src/log/log.js";
import { MemoryLog } from "../../src/log/memory-log.js";
import { type Selection, selectSpans } from "../../src/queries/selection.js";
import { type ReplayOptions, replayLog } from "../../src/replay/replay.js";
import { AGENT, ANA, BEN, BridgeHarness, buildMoveArgs, expectOk, type HarnessOptions } from "./bridge-harness.js";
import { createTempDirectory, registerCleanup } from "./cleanup.js";

/** Records most kinds of event on the builtin `joint1`. */
export async function recordIncident(options: HarnessOptions = {}) {
  const harness = await BridgeHarness.start({ pace: 1, checkpointInterval: 40, ...options });
  const clearStop = async () => expectOk(await harness.callGate("clear", ANA));

  await harness.callGate("observe", AGENT);
  await harness.callGate("propose", AGENT, buildMoveArgs(5));
  await harness.callGate("propose", AGENT, buildMoveArgs(1));
  const declined = await harness.propose(0.2);
  await harness.callGate("decline", BEN, { proposal_id: declined.proposal_id, note: "Not now." });
  const stale = await harness.propose(0.1);
  const verified = await harness.startMove(0.5);
  await harness.runUntilEnded(verified);

  await harness.callGate("observe", AGENT);
  const stopped = await harness.startMove(-0.5);
  await harness.advanceClock(450);
  await harness.callGate("stop", BEN);
  await harness.runUntilEnded(stopped);
  await clearStop();

  const disturbed = await harness.startMove(0.3);
  await harness.advanceClock(230);
  await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 30, duration_s: 0.3 });
  await harness.runUntilEnded(disturbed);
  await clearStop();
  await harness.callGate("reset", ANA);

  const crashed = await harness.startMove(0.6);
  await harness.advanceClock(550);
  harness.crash();
  await harness.restart();
  await clearStop();

  const last = await harness.startMove(0);
  await harness.runUntilEnded(last);
  await harness.close();
  return { harness, log: harness.log, declined, stale, verified, stopped, disturbed, crashed, last };
}

export function replayTestLog(log: LogReader, options: Partial<ReplayOptions> = {}) {
  return replayLog(log, { open: openDevice, ...options });
}

export async function readEvents(log: LogReader, source = "arm"): Promise<Event[]> {
  return Array.fromAsync(iterateEvents(log, source), ({ event }) => event);
}

/** Copies `log` with `change` applied and the hash chain recomputed. */
export async function rewriteLog(log: LogReader, change: (events: Event[]) => Event[] | undefined): Promise<MemoryLog> {
  const copy = new MemoryLog();
  copy.getBlob = (hash) => log.getBlob(hash);

  for (const { id } of await log.listSources()) {
    const events = await readEvents(log, id);
    const changed = (change(events) ?? events).map((event, index) => ({ ...event, seq: index + 1 }));
    await copy.claimSourceNumber(id);
    await copy.append(id, GENESIS, chainEvents(GENESIS, changed));
  }
  return copy;
}

export async function exportBundle(log: LogReader, selection: Selection = {}): Promise<string> {
  const path = join(createTempDirectory(), "incident.zip");
  await writeBundle(log, createWriteStream(path), selectSpans(log, selection), selection.proposal);
  return path;
}

export async function openBundle(path: string): Promise<BundleReader> {
  const bundle = await BundleReader.open(path);
  registerCleanup(() => bundle.close());
  return bundle;
}

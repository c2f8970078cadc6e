import { buildSetup, openSourceInThread } from "../src/app/source-models.js";
import { type Cell, type CellSource, readCell } from "../src/cell/cell.js";
import {
  attachPrediction,
  type Decision,
  type ReportDecision,
  type RequestContext,
} from "../src/decisions/decision.js";
import { decideAttachment, decideStart } from "../src/decisions/ownership.js";
import { decideProgress } from "../src/decisions/progress.js";
import { decideRequest } from "../src/decisions/requests.js";
import { sha256 } from "../src/events/digest.js";
import { type Event, type EventByType, FORMAT_VERSION } from "../src/events/events.js";
import { chainEvents, GENESIS } from "../src/log/chain.js";
import type { Head } from "../src/log/log.js";
import { storeModel } from "../src/log/models.js";
import { SqliteLog } from "../src/log/sqlite/sqlite-log.js";
import { CHECKPOINT_LAYOUT } from "../src/projections/checkpoint.js";
import { SourceState } from "../src/projections/source-state.js";
import type { Arguments } from "../src/protocol/requests.js";
import { buildMotionContext } from "../src/replay/motion-replay.js";
import { type PrecomputedMotion, precomputeMotion } from "../src/replay/precomputed-motion.js";
import { createTempDirectory } from "./files.js";
import { AGENT, PERSON } from "./moves.js";

const CHECKPOINT_INTERVAL = 2000;

/**
 * Writes a data directory with at least `eventCount` events in all, by approving, running and resetting `move`
 * repeatedly through the production decisions. The physics is deterministic, so it runs once.
 */
export async function writeLongLog(cellPath: string, move: Arguments<"propose">, eventCount: number): Promise<string> {
  const cell = readCell(cellPath);
  const data = createTempDirectory();
  const log = await SqliteLog.open(data);

  for (const source of cell.sources) await writeSource(log, cell, source, move, eventCount / cell.sources.length);
  await log.close();
  return data;
}

async function writeSource(
  log: SqliteLog,
  cell: Cell,
  source: CellSource,
  move: Arguments<"propose">,
  eventCount: number,
) {
  const { device, description, home, hashed } = await openSourceInThread(source);
  await storeModel(log, hashed);
  const setup = buildSetup(cell, source, hashed, await log.claimSourceNumber(source.id));

  const writer = new BulkWriter(log, source.id);
  const { state } = writer;
  const commitRequest = (request: RequestContext) => writer.commit(decideRequest(state, request, writer.now));

  writer.commit({ events: decideStart(state, setup, "bench") });
  writer.commit(decideAttachment(state, { description, home, step: null }));

  const proposal: RequestContext = { by: AGENT, request: { kind: "propose", arguments: move } };
  const drafted = decideRequest(state, proposal, writer.now);
  if (drafted.kind !== "dry_run") throw new Error(`The move is refused: ${JSON.stringify(drafted)}`);
  const context = buildMotionContext(state, drafted.draft.plan);
  const { prediction, items } = precomputeMotion(device.createSimulator(), home, context) as PrecomputedMotion;

  while (state.data.seq < eventCount) {
    const [proposed] = commitRequest(attachPrediction(proposal, drafted, prediction));
    const { proposal_id, digest } = proposed as EventByType<"proposed">;
    commitRequest({ by: PERSON, request: { kind: "approve", arguments: { proposal_id, digest } } });
    writer.commit(decideProgress(state, items));
    commitRequest({ by: PERSON, request: { kind: "reset", arguments: {} } });
    if (writer.unstored.length >= CHECKPOINT_INTERVAL) await writer.writeCheckpoint();
  }

  writer.commit({ events: [{ type: "source_shut_down" }] });
  await writer.writeCheckpoint();
}

/** A journal that waits for the disk only at checkpoints. */
class BulkWriter {
  readonly state: SourceState;
  readonly unstored: Event[] = [];
  now = Date.now() - 30 * 24 * 3600 * 1000;
  private head: Head = GENESIS;

  constructor(
    private readonly log: SqliteLog,
    private readonly source: string,
  ) {
    this.state = SourceState.createEmpty(source);
  }

  commit(decision: Decision | ReportDecision): Event[] {
    if (!("events" in decision)) throw new Error(`Nothing was decided: ${JSON.stringify(decision)}`);

    const { source, state, now: at } = this;
    this.now += 250;
    return decision.events.map((uncommitted) => {
      const event: Event = { v: FORMAT_VERSION, source, seq: state.data.seq + 1, at, ...uncommitted };
      state.apply(event);
      this.unstored.push(event);
      return event;
    });
  }

  async writeCheckpoint(): Promise<void> {
    const bytes = Buffer.from(this.state.toCheckpoint());
    const state_sha256 = sha256(bytes);
    this.commit({ events: [{ type: "checkpointed", layout: CHECKPOINT_LAYOUT, state_sha256 }] });

    const stored = chainEvents(this.head, this.unstored.splice(0));
    await Promise.all([this.log.putBlob(state_sha256, bytes), this.log.append(this.source, this.head, stored)]);
    this.head = stored.at(-1) as Head;
    await this.log.setLastCheckpoint(this.source, this.head);
  }
}

import { Gate } from "../../bridge/gate.js";
import { AppendFailedError } from "../../bridge/journal.js";
import { LocalSource } from "../../bridge/local-source.js";
import { SourceBridge } from "../../bridge/source-bridge.js";
import type { Setup } from "../../events/setup.js";
import { HOLDPOINT_VERSION } from "../../events/version.js";
import type { Log, StoredEvent } from "../../log/log.js";
import { logSearch } from "../../queries/log-search.js";
import type { Clock } from "../../runner/clock.js";
import type { SetupChoice } from "../actions.js";
import { InjectedFaultError } from "../faults.js";
import type { FaultyLog, LogWriter } from "./faulty-log.js";
import type { RunContext } from "./run-context.js";
import type { BridgeConnection, SourceHarness } from "./source-harness.js";

export const ORG = "fuzz";

/** Simulates one `holdpoint up` with the production gate and bridges. It can crash between any two effects. */
export class BridgeProcess implements LogWriter {
  alive = true;
  gate: Gate | undefined;
  /** The writes, messages and replies left before it crashes. */
  effectsLeft = Infinity;
  pendingWriteCount = 0;

  private readonly connections = new Map<string, { harness: SourceHarness; connection: BridgeConnection }>();
  private readonly clock: Clock;
  private readonly log: Log;

  constructor(
    private readonly context: RunContext,
    log: FaultyLog,
    readonly setupChoice: SetupChoice,
    readonly setups: ReadonlyMap<SourceHarness, Setup>,
    private readonly onEnd: () => void,
  ) {
    this.clock = context.createClock((action) => this.alive && action());
    this.log = log.createView(this);
  }

  /** As in production, a process that cannot start a source ends. */
  async start(): Promise<void> {
    const services: LocalSource[] = [];

    for (const [harness, setup] of this.setups) {
      try {
        services.push(await this.startSource(harness, setup));
      } catch (error) {
        const isExpected = error instanceof AppendFailedError || error instanceof InjectedFaultError;
        if (!isExpected) harness.addFinding(0, `the bridge could not start: ${(error as Error).stack}`);
        return this.end();
      }
    }
    this.gate = new Gate(ORG, services);
  }

  async close(): Promise<void> {
    this.gate = undefined;
    await Promise.all([...this.connections.values()].map(({ connection }) => connection.bridge?.close()));
    this.end();
  }

  end(): void {
    if (!this.alive) return;

    this.alive = false;
    for (const { harness, connection } of this.connections.values()) harness.connections.delete(connection);
    this.onEnd();
  }

  tryEffect(): boolean {
    if (this.alive && this.effectsLeft-- <= 0) this.crash();
    return this.alive;
  }

  crash(): void {
    this.context.recordFault("bridge crashes");
    this.end();
  }

  onStored(source: string, events: readonly StoredEvent[]): void {
    const entry = this.connections.get(source);
    entry?.harness.checkCommit(entry.connection, events);
  }

  isServing(harness: SourceHarness): boolean {
    return this.alive && !this.connections.get(harness.id)?.connection.bridge?.termination;
  }

  private async startSource(harness: SourceHarness, setup: Setup): Promise<LocalSource> {
    const { context, clock, log } = this;
    const { pace, checkpoint_every } = context.conditions;

    const connection: BridgeConnection = {};
    this.connections.set(harness.id, { harness, connection });
    if (this.alive) harness.connections.add(connection);

    const port = harness.createPort(connection, () => this.tryEffect());
    const options = { source: harness.id, setup, log, port, clock, pace, checkpointInterval: checkpoint_every };
    connection.bridge = await SourceBridge.start({ ...options, holdpointVersion: HOLDPOINT_VERSION });
    return new LocalSource(connection.bridge, { log, clock, search: logSearch, generateId: context.generateId });
  }
}

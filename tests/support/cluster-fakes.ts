import { setImmediate } from "node:timers/promises";
import type { TerminationReason } from "../../src/bridge/termination.js";
import type { SharedTable } from "../../src/cluster/shared-tables.js";
import type { OwnedSource } from "../../src/cluster/source-assignment.js";
import type { RunnerChannel } from "../../src/cluster/stop-relay.js";
import { computeDigest } from "../../src/events/digest.js";
import { Policy, type Setup } from "../../src/events/setup.js";
import type { SimulatedClock } from "../../src/fuzz/simulated-clock.js";
import { PROTOCOL_VERSION, type Report, type ToRunner } from "../../src/protocol/runner-messages.js";
import { buildEnvelope } from "./bridge-harness.js";

/** Advances `clock`, draining the microtask queue between timers. */
export async function advanceClock(clock: SimulatedClock, durationMs = 0): Promise<void> {
  const endMs = clock.getMonotonicMs() + durationMs;
  do await setImmediate();
  while (clock.fireNextTimer(endMs));
}

/** Exposes the state of `promise` synchronously. */
export function trackPromise<Value>(promise: Promise<Value>): { done: boolean; value?: Value } {
  const tracked = { done: false };
  void promise.then((value) => Object.assign(tracked, { done: true, value }));
  return tracked;
}

export function buildSetup(overrides: Partial<Setup> = {}): Setup {
  const envelope = buildEnvelope({ joints: [{ id: "joint_1", drive: "servo" }] });
  const policy = Policy.parse({ capability: "control" });
  const digests = { envelope_digest: computeDigest(envelope), model_sha256: "a".repeat(64) };
  return { org: "test", source_number: 1, policy, envelope, adapter: "builtin", ...digests, ...overrides };
}

/** Builds a report from an attached runner. */
export function buildReport(overrides: Partial<Report> = {}): Report {
  const defaults = { epoch: 1, serial: 1, order_id: 2, stop_id: null, unrecorded_stops: [] };
  return { v: PROTOCOL_VERSION, type: "report", runner: "runner_1", ...defaults, ...overrides };
}

/** An in-memory KV bucket. Each node accesses it through its own caching table. */
export class FakeBucket<Value> {
  readonly rows = new Map<string, { value: Value | undefined; revision: number }>();
  private revision = 0;

  write(key: string, value: Value | undefined) {
    const row = { value, revision: ++this.revision };
    this.rows.set(key, row);
    return row;
  }

  /** Calls reject while `link.down` is true, and wait for `link.slow` if it is set. */
  createTable(link: { down: boolean; slow?: Promise<void> }): SharedTable<Value> {
    const rows: FakeBucket<Value>["rows"] = new Map();
    let position = 0;
    const awaitBroker = async () => {
      await link.slow;
      if (link.down) throw new Error("the broker is unreachable.");
    };

    return {
      rows,
      evict: (key) => void rows.delete(key),
      refresh: async () => {
        await awaitBroker();
        for (const [key, row] of this.rows) if (row.revision > position) rows.set(key, row);
        position = this.revision;
      },
      put: (key, value) => awaitBroker().then(() => void rows.set(key, this.write(key, value))),
      remove: (key) => awaitBroker().then(() => void rows.set(key, this.write(key, undefined))),
      compareAndSwap: async (key, value, revision) => {
        await awaitBroker();
        if ((this.rows.get(key)?.revision ?? 0) !== revision) return false;
        rows.set(key, this.write(key, value));
        return true;
      },
    };
  }
}

export class FakeOwnedSource implements OwnedSource {
  moving = false;
  termination: TerminationReason | undefined;
  /** `close` waits for this. */
  closing: Promise<unknown> = Promise.resolve();

  constructor(readonly service: OwnedSource["service"] = {} as OwnedSource["service"]) {}

  getTermination = () => this.termination;
  isMoving = () => this.moving;
  stop: OwnedSource["stop"] = async ({ stop_id }) => ({ source: "arm", stop_id, held: true, recorded: true });

  revokeOwnership(): void {
    this.termination ??= { cause: "ownership_lost", message: "Ownership lost." };
  }

  async close(): Promise<void> {
    await this.closing;
    this.termination ??= { cause: "closed", message: "Closed." };
  }
}

export class FakeRunnerChannel implements RunnerChannel {
  readonly sent: ToRunner[] = [];
  readonly listeners = new Set<(message: unknown) => void>();

  send(message: ToRunner): void {
    this.sent.push(message);
  }

  subscribe(listener: (message: unknown) => void) {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  emit(message: unknown): void {
    for (const listener of this.listeners) listener(message);
  }
}

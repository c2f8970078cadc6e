import type { Head, Log, StoredEvent } from "../../log/log.js";
import { FaultInjector, type FaultPlan, InjectedFaultError, type LogFault } from "../faults.js";
import type { RunContext } from "./run-context.js";

const OUTAGE = new InjectedFaultError("the log is down");

type Write = () => Promise<void>;

export interface LogWriter {
  pendingWriteCount: number;
  /** Counts one effect, which may crash the process. False if it has ended. */
  tryEffect(): boolean;
  /** Called when one of its commits is stored, even after it has ended. */
  onStored(source: string, events: readonly StoredEvent[]): void;
}

/** Injects faults between the bridges and the store. Each write is one step. */
export class FaultyLog {
  readonly injector = new FaultInjector<LogFault>();
  private downUntilMs = 0;

  constructor(private readonly context: RunContext) {}

  createView(writer: LogWriter): Log {
    const { store } = this.context;
    const callIfUp = <Result>(work: () => Promise<Result>) => (this.isDown() ? Promise.reject(OUTAGE) : work());
    const write = (work: Write) => this.write(writer, work);

    return {
      listSources: () => callIfUp(() => store.listSources()),
      claimSourceNumber: (source) => callIfUp(() => store.claimSourceNumber(source)),
      getHead: (source) => callIfUp(() => store.getHead(source)),
      getLastCheckpoint: (source) => callIfUp(() => store.getLastCheckpoint(source)),
      getBlob: (sha256) => callIfUp(() => store.getBlob(sha256)),
      read: (source, from, to) => this.read(source, from, to),
      append: (source, after, events) => this.append(writer, source, after, events),
      putBlob: (sha256, bytes) => write(() => store.putBlob(sha256, bytes)),
      setLastCheckpoint: (source, head) => write(() => store.setLastCheckpoint(source, head)),
      close: async () => {},
    };
  }

  private isDown(): boolean {
    return this.context.clock.getMonotonicMs() < this.downUntilMs;
  }

  private async *read(source: string, from: number, to?: number) {
    if (this.isDown()) throw OUTAGE;
    yield* this.context.store.read(source, from, to);
  }

  private append(writer: LogWriter, source: string, after: Head, events: readonly StoredEvent[]) {
    const work = async () => {
      await this.context.store.append(source, after, events);
      writer.onStored(source, events);
    };
    return this.write(writer, work, this.injector.pollFault());
  }

  private write(writer: LogWriter, work: Write, plan?: FaultPlan<LogFault>) {
    const { clock, conditions } = this.context;

    return new Promise<void>((resolve, reject) => {
      if (!writer.tryEffect()) return;

      writer.pendingWriteCount++;
      const settle = (error?: unknown) => {
        writer.pendingWriteCount--;
        if (!writer.tryEffect()) return;
        if (error) reject(error);
        else resolve();
      };
      clock.setTimeout(conditions.latency_ms, () => {
        if (this.isDown()) settle(OUTAGE);
        else if (plan) this.injectFault(plan, work, settle);
        else work().then(settle, settle);
      });
    });
  }

  private injectFault({ fault, ms }: FaultPlan<LogFault>, work: Write, settle: (error?: unknown) => void) {
    const { clock } = this.context;
    const failAppend = () => settle(new InjectedFaultError(fault));
    const settleLater = (error?: unknown) => clock.setTimeout(ms, () => settle(error));
    const startOutage = () => {
      this.downUntilMs = clock.getMonotonicMs() + ms;
      failAppend();
    };

    const handlers: Record<LogFault, () => unknown> = {
      "append fails": failAppend,
      "append is slow": () => clock.setTimeout(ms, () => work().then(settle, settle)),
      "append's reply is slow": () => work().then(settleLater, settleLater),
      "append's reply is lost": () => work().then(failAppend, failAppend),
      "append fails, then lands": () => {
        // The late append may be fenced by a newer write.
        clock.setTimeout(ms, () => work().catch(() => {}));
        failAppend();
      },
      "log goes down": startOutage,
      "log goes down after an append": () => work().then(startOutage, startOutage),
    };
    this.context.recordFault(fault, fault === "append fails" || fault === "append's reply is lost" ? 0 : ms);
    handlers[fault]();
  }
}

import type { RunnerPort } from "../../bridge/runner-link.js";
import type { SourceBridge } from "../../bridge/source-bridge.js";
import { isFatalTermination } from "../../bridge/termination.js";
import type { Event } from "../../events/events.js";
import type { StoredEvent } from "../../log/log.js";
import type { FromRunner, ToRunner } from "../../protocol/runner-messages.js";
import { SimulatorOracle } from "../checker/simulator-oracle.js";
import { SourceChecker } from "../checker/source-checker.js";
import { CoverageTracker } from "../coverage.js";
import { FaultyChannel } from "./faulty-channel.js";
import type { RunContext } from "./run-context.js";
import { RunnerHost } from "./runner-host.js";

/** 2 s to detect silence, plus time for heartbeats and the append. */
const SILENCE_TIMEOUT_MS = 4000;

export interface BridgeConnection {
  bridge?: SourceBridge;
  onMessage?(message: unknown): void;
  onLost?(cause: string): void;
}

/** One source of a run: its runner, channels and checkers. It outlives bridges. */
export class SourceHarness {
  readonly checker: SourceChecker;
  readonly oracle: SimulatorOracle;
  readonly host: RunnerHost;
  readonly toRunner: FaultyChannel<ToRunner>;
  readonly toBridge: FaultyChannel<FromRunner>;
  /** Those of running processes. Each receives every runner message. */
  readonly connections = new Set<BridgeConnection>();
  stopsSent = 0;

  /** The writer of the latest `source_started`. */
  private owner: BridgeConnection | undefined;
  private lastMessageMs = 0;
  private readonly coverage: CoverageTracker;

  constructor(
    private readonly context: RunContext,
    readonly id: string,
    readonly number: number,
  ) {
    this.checker = new SourceChecker(id, context.findings);
    this.oracle = new SimulatorOracle(this.state, this.addFinding, () => context.clock.getMonotonicMs());
    this.coverage = new CoverageTracker(context.coverage);

    this.toRunner = new FaultyChannel(context, "runner", (message) => this.host.receive(message));
    this.toBridge = new FaultyChannel(context, "bridge", (message) => {
      this.lastMessageMs = context.clock.getMonotonicMs();
      for (const connection of this.connections) connection.onMessage?.(message);
    });
    this.host = new RunnerHost(context, {
      checker: this.checker,
      oracle: this.oracle,
      send: (message) => this.toBridge.send(message),
      onLost: (cause) => {
        for (const connection of this.connections) connection.onLost?.(cause);
      },
    });
  }

  get state() {
    return this.checker.state;
  }

  get addFinding() {
    return this.checker.addFinding;
  }

  get isReady(): boolean {
    const { attached, motion, live } = this.state;
    return attached && !motion && live.values().every(({ stage }) => stage === "waiting");
  }

  get isServed(): boolean {
    const { owner } = this;
    return owner?.bridge !== undefined && this.connections.has(owner) && !owner.bridge.termination;
  }

  createPort(connection: BridgeConnection, tryEffect: () => boolean): RunnerPort {
    return {
      send: (message) => {
        if (!tryEffect()) return;
        if (message.type === "stop") this.stopsSent++;
        this.oracle.checkOrder(message);
        this.checker.jobs.checkOrder(message);
        this.toRunner.send(message);
      },
      listen: (onMessage, onLost) => Object.assign(connection, { onMessage, onLost }),
      replace: () => {
        if (this.context.conditions.embedded && tryEffect()) this.host.replaceRunner("it was ended");
      },
    };
  }

  checkCommit(writer: BridgeConnection, commit: readonly StoredEvent[]): void {
    const isTakeover = commit[0]?.text.includes('"type":"source_started"');
    if (isTakeover) this.owner = writer;
    if (writer !== this.owner) this.addFinding(12, "a bridge wrote to the log after a takeover");

    for (const stored of commit) {
      const event = this.checker.checkEvent(stored);
      this.oracle.checkEvent(event);
      this.coverage.countEvent(event);
      if (this.context.story) this.traceEvent(event, this.context.story);
    }
    this.checker.endCommit();
  }

  checkInvariants(): void {
    const { clock, faultsEndMs } = this.context;

    for (const { bridge } of this.connections) {
      const reason = bridge?.termination;
      if (reason && isFatalTermination(reason)) this.addFinding(0, reason.stack ?? reason.message);
    }

    const silentMs = clock.getMonotonicMs() - Math.max(this.lastMessageMs, faultsEndMs);
    if (silentMs > SILENCE_TIMEOUT_MS && this.state.attached && this.isServed) {
      this.addFinding(8, `the source is online after ${silentMs} ms of runner silence`);
    }
  }

  /** Adds the events that no reply shows to `story`. */
  private traceEvent(event: Event, story: string[]) {
    const addLine = (text: string) => story.push(`Event ${event.seq} of ${this.id}: ${text}.`);

    if (event.type === "source_interrupted") addLine(`the source is interrupted (${event.code})`);
    if (event.type === "stop_latched") addLine(`${event.stop_id} is latched by ${event.by} (${event.code})`);
    if (event.type === "move_started") addLine(`${event.proposal_id} starts to move`);
    if (event.type === "refused") addLine(`${event.proposal_id} ends as ${event.refusal.code}`);
    if (event.type === "verified" || event.type === "failed" || event.type === "stopped") {
      addLine(`${event.proposal_id} ends as ${event.type}`);
    }
  }
}

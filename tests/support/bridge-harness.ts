import { setImmediate } from "node:timers/promises";
import type { z } from "zod";
import { builtinAdapter } from "../../adapters/builtin/adapter.js";
import { Gate } from "../../src/bridge/gate.js";
import { LocalSource } from "../../src/bridge/local-source.js";
import { SourceBridge } from "../../src/bridge/source-bridge.js";
import type { Device, Simulator } from "../../src/device/device.js";
import { type HashedModel, hashModel } from "../../src/device/model.js";
import { computeDigest } from "../../src/events/digest.js";
import { Envelope } from "../../src/events/envelope.js";
import type { Event, EventByType, EventType } from "../../src/events/events.js";
import type { Answer } from "../../src/events/refusal.js";
import { Policy, type Setup } from "../../src/events/setup.js";
import type { Identity } from "../../src/events/values.js";
import { SimulatedClock } from "../../src/fuzz/simulated-clock.js";
import { storeModel } from "../../src/log/models.js";
import { logSearch } from "../../src/queries/log-search.js";
import { Runner } from "../../src/runner/runner.js";
import { describeDevice } from "../../src/runner/snapshots.js";
import { FakeTransport } from "./fake-transport.js";
import { FaultInjectingLog } from "./fault-injecting-log.js";

export const AGENT: Identity = { id: "agent:planner", role: "agent" };
export const ANA: Identity = { id: "person:ana", role: "approver" };
export const BEN: Identity = { id: "person:ben", role: "approver" };
export const VIEWER: Identity = { id: "person:vic", role: "viewer" };
export const SCRIPT: Identity = { id: "script:ci", role: "approver" };

export const JOINT_LIMITS = { pos_min: -1, pos_max: 1, vel_max: 2, force_max: 5 };

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_TIMER_COUNT = 10_000;

/** A model and the device opened from it. */
export interface OpenedModel {
  hashed: HashedModel;
  device: Device;
}

export interface HarnessOptions {
  /** The default is the builtin `joint1`. */
  opened?: OpenedModel;
  /** Overrides the defaults of `buildEnvelope`. */
  envelope?: Partial<z.input<typeof Envelope>>;
  /** The default capability is `control`. */
  policy?: Partial<Policy>;
  /** With null, the default, a move takes no simulated time. At 1 a test can act during a move. */
  pace?: number | null;
  checkpointInterval?: number;
  /** Harnesses that share `log` and `clock` are sources of one cell, or competing owners of one source. */
  source?: string;
  log?: FaultInjectingLog;
  clock?: SimulatedClock;
}

/** The arguments of an approval. */
export interface ProposalRef {
  proposal_id: string;
  digest: string;
}

export async function openBuiltinModel(model = "joint1"): Promise<OpenedModel> {
  const packed = await builtinAdapter.pack({ model, directory: ".", model_folders: [] });
  return { hashed: hashModel(packed), device: await builtinAdapter.open(packed) };
}

/** `JOINT_LIMITS` on every servo, with rate and episode limits too high for tests to reach. */
export function buildEnvelope(
  { joints }: Pick<Device["description"], "joints">,
  overrides: HarnessOptions["envelope"] = {},
) {
  const servos = joints.filter(({ drive }) => drive === "servo");
  return Envelope.parse({
    envelope_version: 0,
    allowed_commands: ["set_position_target"],
    targets: Object.fromEntries(servos.map(({ id }) => [id, JOINT_LIMITS])),
    rate: { max_commands_per_s: 1000 },
    episode: { max_sim_time_s: 3600, max_steps: 10_000_000 },
    ...overrides,
  });
}

/** The arguments that propose moving joint_1 to `value` radians. */
export function buildMoveArgs(value: unknown, overrides: object = {}) {
  return { command: "set_position_target", target: "joint_1", value, unit: "rad", ...overrides };
}

/** Returns `answer.data`. Throws if `answer` is a refusal. */
export function expectOk<Data>(answer: Answer<Data>): Data {
  if (!answer.ok) throw new Error(`Expected success; refused as ${answer.error.code}: ${answer.error.message}`);
  return answer.data;
}

/** Returns `answer.error`. Throws if `answer` is not a refusal. */
export function expectRefusal(answer: Answer<unknown>) {
  if (answer.ok) throw new Error(`Expected a refusal; got ${JSON.stringify(answer.data)}`);
  return answer.error;
}

/**
 * The production gate, bridge and runner of one source, in one thread. The simulated clock advances only in
 * `advanceClock`, the `runUntil…` methods and their callers. Inject faults through `transport` and `log`.
 */
export class BridgeHarness {
  readonly clock: SimulatedClock;
  readonly log: FaultInjectingLog;
  readonly id: string;
  /** What the bridge and the gate sent to the process log. */
  readonly loggedErrors: string[] = [];

  // Each start of the bridge replaces these.
  transport!: FakeTransport;
  bridge!: SourceBridge;
  source!: LocalSource;
  gate!: Gate;

  // Each start of a runner replaces these. A test may override a simulator's methods to inject faults.
  runner!: Runner;
  simulator!: Simulator;
  twin!: Simulator;

  private idCounter = 0;

  private constructor(private options: HarnessOptions & { opened: OpenedModel }) {
    this.clock = options.clock ?? new SimulatedClock();
    this.log = options.log ?? new FaultInjectingLog();
    this.id = options.source ?? "arm";
  }

  /** Resolves once the runner is attached. */
  static async start(options: HarnessOptions = {}): Promise<BridgeHarness> {
    const harness = await BridgeHarness.create(options);
    await harness.restart();
    return harness;
  }

  /** A harness with nothing running yet, for tests of `startBridge`. */
  static async create(options: HarnessOptions = {}): Promise<BridgeHarness> {
    return new BridgeHarness({ ...options, opened: options.opened ?? (await openBuiltinModel()) });
  }

  get state() {
    return this.bridge.state;
  }

  /** This source's stored events, all or of one type. */
  getEvents(): Event[];
  getEvents<Type extends EventType>(type: Type): EventByType<Type>[];
  getEvents(type?: EventType): Event[] {
    return this.log.commits.flat().filter((event) => event.source === this.id && (!type || event.type === type));
  }

  /** The types of the stored events after `seq`, without the slices. */
  getEventTypes(seq = 0): EventType[] {
    return this.getEvents().flatMap((event) => (event.seq > seq && event.type !== "slice_applied" ? [event.type] : []));
  }

  getProposalStatus({ proposal_id }: Pick<ProposalRef, "proposal_id">) {
    return this.state.proposals.findEntry(proposal_id)?.status;
  }

  /** Runs the clock until the promise settles, as any call to `gate` needs. */
  async runUntilSettled<Value>(promise: Promise<Value>, timeoutMs = DEFAULT_TIMEOUT_MS): Promise<Value> {
    let isSettled = false;
    const markSettled = () => {
      isSettled = true;
    };
    promise.then(markSettled, markSettled);

    await this.runUntil(() => isSettled, timeoutMs);
    return promise;
  }

  /** Runs the clock until `predicate` is truthy. Throws after `timeoutMs`. */
  async runUntil(predicate: () => unknown, timeoutMs = DEFAULT_TIMEOUT_MS): Promise<void> {
    if (!(await this.runClock(predicate, timeoutMs)))
      throw new Error(`Timed out after ${timeoutMs} ms waiting for ${predicate}`);
  }

  /** With a `durationMs` of 0, delivers only the messages in flight. */
  async advanceClock(durationMs = 0): Promise<void> {
    await this.runClock(() => false, durationMs);
  }

  /** Calls one of the gate's methods, and runs the clock until it answers. */
  callGate<Name extends Exclude<keyof Gate, "org" | "maxCapability">>(name: Name, by: Identity, input: unknown = {}) {
    const method = this.gate[name] as (by: Identity, input: unknown) => Promise<unknown>;
    return this.runUntilSettled(method.call(this.gate, by, input)) as ReturnType<Gate[Name]>;
  }

  /** Returns the last of `count` observations. Each advances an unpaced free-running source by one tick. */
  async observe(count = 1, input: object = {}) {
    for (let index = 1; index < count; index++) await this.callGate("observe", AGENT);
    return expectOk(await this.callGate("observe", AGENT, input));
  }

  /** `args` is a position for joint_1 or complete arguments. Throws if the proposal is refused. */
  async propose(args: number | object, by = AGENT): Promise<ProposalRef> {
    const input = typeof args === "number" ? buildMoveArgs(args) : args;
    const { proposal, digest } = expectOk(await this.callGate("propose", by, input));
    return { proposal_id: proposal?.proposal_id as string, digest: digest as string };
  }

  approve(proposalRef: ProposalRef, by = ANA) {
    return this.callGate("approve", by, proposalRef);
  }

  /** Proposes and approves. Resolves while the order is in flight. */
  async startMove(args: number | object): Promise<ProposalRef> {
    const proposalRef = await this.propose(args);
    expectOk(await this.approve(proposalRef));
    return proposalRef;
  }

  /** Runs the clock until the proposal has ended and the machine is at rest. */
  async runUntilEnded(proposalRef: ProposalRef) {
    await this.runUntil(() => this.getProposalStatus(proposalRef)?.code && !this.state.data.run);
    return this.getProposalStatus(proposalRef);
  }

  /** Proposes, approves and waits for the end. */
  async runMove(args: number | object) {
    return this.runUntilEnded(await this.startMove(args));
  }

  /** Simulates SIGKILL of the bridge. The runner keeps running until `restart`. */
  crash(): void {
    this.transport.disconnect();
    this.bridge.terminate({ cause: "closed", message: "The process was killed." });
  }

  /** Shuts the bridge down cleanly. */
  close(): Promise<void> {
    return this.runUntilSettled(this.bridge.close());
  }

  /** Starts a new bridge and a new runner on the same log, and waits until the machine is attached and at rest. */
  async restart(overrides: HarnessOptions = {}): Promise<void> {
    await this.startBridge(overrides);
    this.startRunner();
    await this.runUntilReady();
  }

  runUntilReady(): Promise<void> {
    return this.runUntil(() => this.state.name !== "offline" && !this.state.data.run);
  }

  /** Starts a bridge on a new transport to the current runner, if any. Does not close the previous bridge. */
  async startBridge(overrides: HarnessOptions = {}): Promise<void> {
    this.options = { ...this.options, ...overrides };
    const { opened, pace = null, checkpointInterval } = this.options;
    const { clock, log } = this;
    await storeModel(log, opened.hashed);

    this.transport = new FakeTransport(clock);
    if (this.runner) this.connectRunner();
    this.bridge = await SourceBridge.start({
      source: this.id,
      setup: await this.buildSetup(),
      log,
      port: this.transport,
      clock,
      pace,
      holdpointVersion: "test",
      checkpointInterval,
      onError: (message) => this.loggedErrors.push(message),
    });
    this.source = new LocalSource(this.bridge, {
      log,
      search: logSearch,
      clock,
      generateId: () => `${this.id}_${++this.idCounter}`,
    });
    this.gate = new Gate("test", [this.source], (by, kind, { error }) => {
      this.loggedErrors.push(`${by.id} ${kind} ${error.code}`);
    });
  }

  /** Replaces the runner with one in the model's initial state. */
  startRunner({ device, hashed } = this.options.opened): void {
    const simulators: Simulator[] = [];
    const createSimulator = () => simulators[simulators.push(device.createSimulator()) - 1] as Simulator;

    this.runner?.close();
    const runner: Runner = new Runner({
      id: `runner_${++this.idCounter}`,
      device: { description: device.description, createSimulator },
      description: describeDevice(device, hashed),
      clock: this.clock,
      send: (message) => this.runner === runner && this.transport.send(message),
    });
    this.runner = runner;
    [this.simulator, this.twin] = simulators as [Simulator, Simulator];
    this.connectRunner();
  }

  /** Ends the runner, and tells the bridge so, as a worker thread's exit does. */
  killRunner(cause = "it was killed"): void {
    this.runner.close();
    this.transport.loseRunner(cause);
  }

  private connectRunner(): void {
    const { runner } = this;
    this.transport.runner = (message) => runner.receive(message);
  }

  private async buildSetup(): Promise<Setup> {
    const { opened, envelope: overrides, policy } = this.options;
    const envelope = buildEnvelope(opened.device.description, overrides);

    return {
      org: "test",
      source_number: await this.log.claimSourceNumber(this.id),
      policy: Policy.parse({ capability: "control", ...policy }),
      envelope,
      envelope_digest: computeDigest(envelope),
      adapter: opened.hashed.model.adapter,
      model_sha256: opened.hashed.sha256,
    };
  }

  private async runClock(predicate: () => unknown, timeoutMs: number): Promise<boolean> {
    const endMs = this.clock.getMonotonicMs() + timeoutMs;

    for (let timerCount = 0; timerCount < MAX_TIMER_COUNT + timeoutMs; timerCount++) {
      // Drains the microtask queue, which completes every operation of the in-memory log.
      await setImmediate();
      if (predicate()) return true;
      if (!this.clock.fireNextTimer(endMs)) return false;
    }
    throw new Error(`Livelock: ${MAX_TIMER_COUNT + timeoutMs} timers fired within ${timeoutMs} simulated ms.`);
  }
}

import { setImmediate } from "node:timers/promises";
import { Gate } from "../../bridge/gate.js";
import { LocalSource } from "../../bridge/local-source.js";
import type { RunnerPort } from "../../bridge/runner-link.js";
import { SourceBridge } from "../../bridge/source-bridge.js";
import { draftProposal } from "../../decisions/draft.js";
import { evaluatePrediction } from "../../decisions/prediction.js";
import type { Simulator } from "../../device/device.js";
import { computeDigest } from "../../events/digest.js";
import type { Margin } from "../../events/proposal.js";
import type { Refusal } from "../../events/refusal.js";
import { ProposeArguments } from "../../events/requests.js";
import { Policy } from "../../events/setup.js";
import type { Identity } from "../../events/values.js";
import type { Log } from "../../log/log.js";
import { storeModel } from "../../log/models.js";
import { logSearch } from "../../queries/log-search.js";
import { predictMotion } from "../../runner/dry-run.js";
import { Runner } from "../../runner/runner.js";
import type { SourceSpec } from "../fuzz-source.js";
import { APPROVERS, PLANNER } from "../identities.js";
import { SimulatedClock } from "../simulated-clock.js";

const TIMEOUT_MS = 600_000;

/** An opened source. Its device must give simulators that have a `scene`. */
export interface Subject extends Omit<SourceSpec, "policy">, Disposable {
  /** The limit that its starting pose violates. */
  violation?: Refusal | undefined;
  /** For each named body that has joints, the index of their first value in the scene's `positions`. */
  jointAddresses: Map<string, number>;
  createLog(): Log;
}

export interface Verdict {
  refusal?: Refusal | undefined;
  margins: Margin[];
  /** The scene's positions at the start and after each step. Undefined if no dry run was completed. */
  frames?: Float64Array[] | undefined;
}

/** The production gate, bridge and runner of one source, in this thread, on a simulated clock. */
export class GateSession implements Disposable {
  private readonly clock = new SimulatedClock();
  private readonly runner: Runner;
  private readonly port: RunnerPort;
  /** What each simulator has gone through since it was last restored or executed a move. */
  private readonly recordings = new Map<Simulator, Float64Array[]>();
  private bridge!: SourceBridge;
  private gate!: Gate;

  static async start(subject: Subject): Promise<GateSession> {
    const session = new GateSession(subject);
    await session.startBridge();
    return session;
  }

  private constructor(private readonly subject: Subject) {
    const { clock } = this;
    const { device, description } = subject;
    let deliverToBridge = (_message: unknown) => {};
    this.runner = new Runner({
      id: "runner",
      device: { description: device.description, createSimulator: () => this.addRecorder(device.createSimulator()) },
      description,
      clock,
      send: (message) => clock.setImmediate(() => deliverToBridge(message)),
    });
    this.port = {
      send: (message) => clock.setImmediate(() => this.runner.receive(message)),
      listen(onMessage) {
        deliverToBridge = onMessage;
      },
    };
  }

  [Symbol.dispose](): void {
    this.runner.close();
    this.bridge.terminate({ cause: "closed", message: "The fuzzer's run has ended." });
  }

  /** The positions at which the machine rests. */
  getPositions(): Float64Array {
    return readPositions(this.real);
  }

  /** Decides as the gate does, but spends no dry runs on a suggestion. */
  previewMove(input: object): Verdict {
    const { state } = this.bridge;
    const { twin } = this.runner;
    const draft = draftProposal(state, ProposeArguments.parse(input));
    if (!draft.ok) return { refusal: draft.error, margins: [] };

    const { plan } = draft.data;
    const { description, snapshot } = state.machine;
    const prediction = predictMotion(twin, snapshot, { description, envelope: state.setup.envelope, plan });
    const verdict = evaluatePrediction(state, draft.data, plan, prediction);
    const frames = "end_step" in prediction ? this.recordings.get(twin) : undefined;
    if (verdict.ok) return { margins: verdict.data.margins, frames };
    return { refusal: verdict.error, margins: verdict.margins ?? [], frames };
  }

  /** Proposes and approves a move. Returns how it ended, and the positions that the real simulator went through. */
  async executeMove(input: object): Promise<{ outcome: string; frames: Float64Array[] }> {
    const { gate, bridge, clock, recordings } = this;
    recordings.set(this.real, [this.getPositions()]);
    clock.shiftWallClock(1000 / (bridge.state.setup.envelope.rate?.max_commands_per_s ?? 1) + 1000);

    const proposed = await this.runUntilSettled(gate.propose(PLANNER, input));
    if (!proposed.ok) return { outcome: `refused (${proposed.error.message})`, frames: [] };
    const reference = { proposal_id: proposed.data.proposal?.proposal_id as string, digest: proposed.data.digest };
    const approved = await this.runUntilSettled(gate.approve(APPROVERS[0] as Identity, reference));
    if (!approved.ok) return { outcome: `refused (${approved.error.message})`, frames: [] };

    const getStatus = () => bridge.state.proposals.findEntry(reference.proposal_id)?.status;
    await this.runUntil(() => getStatus()?.code && !bridge.state.data.run);
    return { outcome: getStatus()?.code as string, frames: recordings.get(this.real) ?? [] };
  }

  /** A runner creates its real simulator before its twin. */
  private get real(): Simulator {
    return this.recordings.keys().next().value as Simulator;
  }

  private addRecorder(simulator: Simulator): Simulator {
    const { step, restore } = Object.getPrototypeOf(simulator) as Simulator;
    this.recordings.set(simulator, []);
    return Object.assign(simulator, {
      step: () => {
        step.call(simulator);
        this.recordings.get(simulator)?.push(readPositions(simulator));
      },
      restore: (bytes: Uint8Array) => {
        restore.call(simulator, bytes);
        this.recordings.set(simulator, [readPositions(simulator)]);
      },
    });
  }

  private async startBridge(): Promise<void> {
    const { clock, port } = this;
    const { id, envelope, hashed, createLog } = this.subject;
    const log = createLog();
    await storeModel(log, hashed);

    const setup = {
      org: "fuzz",
      source_number: await log.claimSourceNumber(id),
      policy: Policy.parse({ capability: "control" }),
      envelope,
      envelope_digest: computeDigest(envelope),
      adapter: hashed.model.adapter,
      model_sha256: hashed.sha256,
    };
    const options = { source: id, setup, log, port, clock, pace: null, holdpointVersion: "fuzz", onError() {} };
    const bridge = await SourceBridge.start(options);
    const source = new LocalSource(bridge, { log, search: logSearch, clock, generateId: () => "fuzz" });
    this.bridge = bridge;
    this.gate = new Gate(setup.org, [source], () => {});
    await this.runUntil(() => bridge.state.name !== "offline" && !bridge.state.data.run);
  }

  private async runUntilSettled<Value>(promise: Promise<Value>): Promise<Value> {
    let isSettled = false;
    const markSettled = () => {
      isSettled = true;
    };
    promise.then(markSettled, markSettled);
    await this.runUntil(() => isSettled);
    return promise;
  }

  private async runUntil(predicate: () => unknown): Promise<void> {
    const deadlineMs = this.clock.getMonotonicMs() + TIMEOUT_MS;
    do {
      // Drains the microtask queue, which completes every operation of the in-memory log.
      await setImmediate();
      if (predicate()) return;
    } while (this.clock.fireNextTimer(deadlineMs));
    throw new Error(`The gate did not respond within ${TIMEOUT_MS} simulated ms.`);
  }
}

function readPositions({ scene }: Simulator): Float64Array {
  return scene?.positions.slice() ?? new Float64Array();
}

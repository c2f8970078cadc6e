import { nextTick } from "node:process";
import { computeDigest } from "../../events/digest.js";

import type { Setup } from "../../events/setup.js";
import { storeModel } from "../../log/models.js";
import type { SetupChoice } from "../actions.js";
import type { FuzzSource } from "../fuzz-source.js";
import { GateClient } from "../gate-client.js";
import { buildExcludingEnvelope, POLICY_VARIANTS, pickItem } from "../variants.js";
import { BridgeProcess, ORG } from "./bridge-process.js";
import { FaultyLog } from "./faulty-log.js";
import type { RunContext } from "./run-context.js";
import { SourceHarness } from "./source-harness.js";

/** More steps than this at one instant are a livelock. */
const MAX_STEPS_PER_INSTANT = 100_000;
const MAX_PROCESSES = 2;
/** Envelope choices from this index exclude the current pose, unless it is near home. */
export const FIRST_EXCLUDING_ENVELOPE = 32;

/** A whole cell in one thread. It changes only in steps, and is checked after each. */
export class Simulation {
  readonly log: FaultyLog;
  readonly client: GateClient;
  /** Running processes, oldest first. */
  processes: BridgeProcess[] = [];
  setupChoice: SetupChoice;

  private instant = { atMs: 0, steps: 0 };

  private constructor(
    readonly context: RunContext,
    readonly sources: readonly FuzzSource[],
    readonly harnesses: readonly SourceHarness[],
  ) {
    this.log = new FaultyLog(context);
    this.client = new GateClient(context, harnesses);
    this.setupChoice = context.conditions.terms;
  }

  static async create(context: RunContext, sources: readonly FuzzSource[]): Promise<Simulation> {
    const { store, conditions } = context;
    for (const { spec } of sources) await storeModel(store, spec.hashed);

    const harnesses: SourceHarness[] = [];
    for (let index = 0; index < conditions.sources; index++) {
      const { id } = pickItem(sources, conditions.terms.model + index).spec;
      const name = index < sources.length ? id : `${id.slice(0, 60)}-${index + 1}`;
      harnesses.push(new SourceHarness(context, name, await store.claimSourceNumber(name)));
    }
    return new Simulation(context, sources, harnesses);
  }

  get failed(): boolean {
    return this.context.findings.length > 0;
  }

  get isReady(): boolean {
    return this.harnesses.every(({ isReady }) => isReady) && this.processes.every(({ gate }) => gate);
  }

  /** Starts a process, as a second owner if one is running. */
  start(setupChoice = this.setupChoice): void {
    const { context } = this;
    if (this.processes.length >= MAX_PROCESSES) this.processes[0]?.end();
    this.setupChoice = setupChoice;

    const setups = new Map(this.harnesses.map((harness, index) => [harness, this.prepareSetup(harness, index)]));
    const process: BridgeProcess = new BridgeProcess(context, this.log, setupChoice, setups, () => {
      this.processes = this.processes.filter((each) => each !== process);
      if (context.conditions.embedded && this.processes.length === 0) for (const { host } of this.harnesses) host.end();
    });
    this.processes.push(process);
    void process.start();
  }

  [Symbol.dispose](): void {
    for (const process of this.processes) process.end();
    for (const { host } of this.harnesses) host.end();
  }

  /** Drains the microtask queue, then checks the invariants. */
  async completeStep(): Promise<void> {
    // From a microtask, `nextTick` runs after all other microtasks.
    await new Promise(nextTick);

    const { context } = this;
    const atMs = context.clock.getMonotonicMs();
    context.steps++;
    for (const harness of this.harnesses) harness.checkInvariants();
    this.client.checkDelays();

    if (atMs !== this.instant.atMs) this.instant = { atMs, steps: 0 };
    if (++this.instant.steps > MAX_STEPS_PER_INSTANT) this.harnesses[0]?.addFinding(0, "livelock");
  }

  /** Runs the steps due within `ms`, until `isDone` returns true or there is a finding. */
  async advance(ms: number, isDone = () => false): Promise<void> {
    const { clock } = this.context;
    const deadlineMs = clock.getMonotonicMs() + ms;
    while (!this.failed && !isDone() && clock.fireNextTimer(deadlineMs)) await this.completeStep();
  }

  private prepareSetup(harness: SourceHarness, index: number): Setup {
    const { state, host } = harness;
    const choice = this.setupChoice;
    const source = pickItem(this.sources, choice.model + index);
    const { hashed, policy } = source.spec;
    const mayExclude = choice.envelope >= FIRST_EXCLUDING_ENVELOPE && state.description?.model_sha256 === hashed.sha256;
    const excluding = mayExclude && buildExcludingEnvelope(source.spec, source.home, state.rest);
    const envelope = excluding || pickItem(source.envelopes, choice.envelope);
    const change = pickItem(POLICY_VARIANTS, choice.policy);

    if (host.source !== source) host.start(source);
    this.context.story?.push(
      `A bridge starts ${harness.id} (${hashed.model.id}) with ${envelope.label} and ${change.label}.`,
    );

    return {
      org: ORG,
      source_number: harness.number,
      policy: { ...policy, capability: "control", ...change.value },
      envelope: envelope.value,
      envelope_digest: computeDigest(envelope.value),
      adapter: hashed.model.adapter,
      model_sha256: hashed.sha256,
    };
  }
}

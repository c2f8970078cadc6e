import type { Device, Simulator } from "../device/device.js";
import type { HashedModel } from "../device/model.js";
import { Monitor } from "../envelope/monitor.js";
import { validateEnvelope } from "../envelope/validation.js";
import type { Description, Snapshot } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Policy } from "../events/setup.js";
import { restoreSnapshot, takeSnapshot } from "../runner/snapshots.js";
import { buildEnvelopeVariants, type Variant } from "./variants.js";

export interface SourceSpec {
  id: string;
  hashed: HashedModel;
  device: Device;
  description: Description;
  envelope: Envelope;
  policy: Policy;
}

/** A source to fuzz. It pools simulators, because an engine's are costly and never freed. */
export class FuzzSource {
  readonly home: Snapshot;
  readonly envelopes: Variant<Envelope>[];
  private readonly pool: Simulator[];

  constructor(readonly spec: SourceSpec) {
    const simulator = spec.device.createSimulator();
    this.pool = [simulator];
    this.home = takeSnapshot(simulator, 0);

    const { description } = spec;
    const isUsable = (stricter: Envelope) =>
      validateEnvelope(stricter, description, this.home.readings).length === 0 &&
      !new Monitor(stricter, description, simulator).getCurrentViolation();
    this.envelopes = buildEnvelopeVariants(spec, this.home).filter(
      ({ value }, index) => index === 0 || isUsable(value),
    );
  }

  acquireSimulator(): Simulator {
    const simulator = this.pool.pop() ?? this.spec.device.createSimulator();
    restoreSnapshot(simulator, this.home);
    return simulator;
  }

  releaseSimulators(simulators: Simulator[]): void {
    this.pool.push(...simulators.splice(0));
  }
}

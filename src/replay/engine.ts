import type { Device, Simulator } from "../device/device.js";
import { type HashedModel, ModelError } from "../device/model.js";
import type { VisualScene } from "../device/visual-scene.js";
import type { Description, Snapshot } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { LogReader } from "../log/log.js";
import { loadModel } from "../log/models.js";
import { takeSnapshot } from "../runner/snapshots.js";

/** Opens `model` on the `recorded` engine, if installed. The caller chooses adapters, so a log cannot load code. */
export type OpenDevice = (
  model: HashedModel,
  recorded?: Pick<Description, "engine_version" | "adapter_version">,
) => Promise<{ device: Device; description: Description }>;

/** Resolves to undefined if the model's adapter has no geometry. */
export type OpenScene = (model: HashedModel) => Promise<VisualScene | undefined>;

/** A model opened for replay, with its own simulators. */
export interface Engine {
  description: Description;
  home: Snapshot;
  real: Simulator;
  twin: Simulator;
}

/** Why there is no engine. An observe-only feed needs none, since its readings are inputs. */
export type NoEngine = { obstacle: string } | { feed: true };

/** Caches the most recently opened engine. Concurrent replays must not share it. */
export class EngineCache {
  private cached: { key: string; engine: Engine } | undefined;

  constructor(
    private readonly log: LogReader,
    private readonly openDevice: OpenDevice,
  ) {}

  async getEngine(recorded: Description, { observe_only }: Envelope): Promise<Engine | NoEngine> {
    const { adapter, model_sha256, feed } = recorded;
    if (feed === "live") return observe_only ? { feed: true } : { obstacle: "its readings came from a live feed" };

    const key = model_sha256 + formatVersion(recorded);
    try {
      if (this.cached?.key !== key) this.cached = { key, engine: await this.openEngine(recorded) };
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      return feed && observe_only ? { feed: true } : { obstacle: `its model cannot be opened here: ${error.message}` };
    }

    const [expected, actual] = [recorded, this.cached.engine.description].map(formatVersion);
    if (expected === actual) return this.cached.engine;
    return { obstacle: `it was recorded with another engine version, ${adapter} ${expected}, and this is ${actual}` };
  }

  private async openEngine(recorded: Description): Promise<Engine> {
    const { device, description } = await this.openDevice(await loadModel(this.log, recorded.model_sha256), recorded);
    const [real, twin] = [device.createSimulator(), device.createSimulator()];
    return { description, home: takeSnapshot(real, 0), real, twin };
  }
}

function formatVersion({ engine_version, adapter_version }: Description): string {
  return `${engine_version} (adapter ${adapter_version})`;
}

import type { Simulator } from "../device/device.js";
import { ModelError } from "../device/model.js";
import { findEmbeddedObject } from "../envelope/embedded-objects.js";
import { Monitor } from "../envelope/monitor.js";
import type { Description, Snapshot } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Refusal } from "../events/refusal.js";
import { takeSnapshot } from "../runner/snapshots.js";

/** The data needed to validate an envelope against an opened model. */
export interface ModelInspection {
  description: Description;
  home: Snapshot;
  /** A limit that the starting pose violates. Readings omit distances and contacts, so this needs a simulator. */
  violation?: Refusal | undefined;
}

/** `simulator` must be at its starting state. Throws `ModelError` for an object that is placed inside a solid. */
export function inspectModel(simulator: Simulator, description: Description, envelope?: Envelope): ModelInspection {
  const scene = envelope && !envelope.observe_only && description.scene;
  const embedded = scene && simulator.scene && findEmbeddedObject(scene.bodies, simulator.scene);
  if (embedded)
    throw new ModelError(`the free object ${embedded[0].id} is placed inside ${embedded[1].id}. Move it clear`);

  const violation = scene ? new Monitor(envelope, description, simulator).getCurrentViolation() : undefined;
  return { description, home: takeSnapshot(simulator, 0), violation };
}

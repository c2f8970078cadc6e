import type { VisualScene } from "../device/visual-scene.js";
import { readBoundValue } from "../envelope/bounds.js";
import { roundToMillionth } from "../events/values.js";
import type { SourceState } from "../projections/source-state.js";
import type { QueryResult } from "../protocol/queries.js";
import { serializeLimit, toFiniteOrNull } from "./limits.js";

export function buildLiveView(state: SourceState, scene: VisualScene | undefined): QueryResult<"live"> {
  const { description, snapshot, observed } = state.machine;
  const laterReadings = observed.step === snapshot.step ? undefined : observed.readings;

  return {
    seq: state.data.seq,
    model_sha256: description.model_sha256,
    poses: scene?.computePoses(Buffer.from(snapshot.bytes, "base64"), laterReadings) ?? null,
    after_s: state.data.run && roundToMillionth((observed.step - snapshot.step) * description.step_s),
    limits: state.limitBounds.map((bound) => ({
      ...serializeLimit(bound),
      value: toFiniteOrNull(readBoundValue(bound, observed.readings)),
    })),
  };
}

import type { FileHandle } from "node:fs/promises";
import type { Simulator } from "../device/device.js";
import type { VisualScene } from "../device/visual-scene.js";
import type { Description, Readings } from "../events/description.js";
import type { Event } from "../events/events.js";
import type { Span } from "../log/load.js";
import type { LogReader } from "../log/log.js";
import type { SourceState } from "../projections/source-state.js";
import { describeEvent, isRoutineEvent } from "../projections/timeline.js";
import { POSE_LENGTH } from "../protocol/visual-geometry.js";
import { type Engine, EngineCache, type OpenDevice, type OpenScene } from "../replay/engine.js";
import { buildReplayReport, replaySource } from "../replay/replay.js";
import { takeReadings } from "../runner/snapshots.js";
import { RosRecording, toRosTime, toRosTokens } from "./ros-recording.js";

const WORLD_FRAME = "world";
const IDENTITY_ROTATION = { x: 0, y: 0, z: 0, w: 1 };
const [INFO, WARN, ERROR] = [20, 30, 40];
const LEVELS: Partial<Record<Event["type"], number>> = {
  refused: WARN,
  request_refused: WARN,
  disturbed: WARN,
  failed: ERROR,
  stopped: ERROR,
  stop_latched: ERROR,
  source_interrupted: ERROR,
};

interface McapOptions {
  open: OpenDevice;
  openScene: OpenScene;
  onProgress?: (eventCount: number) => void;
}

/** Replays `spans` into an MCAP file, which is accurate only if the report has no divergence. */
export async function writeMcap(log: LogReader, file: FileHandle, spans: AsyncIterable<Span>, options: McapOptions) {
  const recording = await RosRecording.start(file);
  const sourceTokens = toRosTokens((await log.listSources()).map(({ id }) => id));
  let scene: VisualScene | undefined;

  const engines = new EngineCache(log, async (model, recorded) => {
    const opened = await options.open(model, recorded);
    scene = await options.openScene(model);
    return opened;
  });

  const reports = await Array.fromAsync(spans, ({ start, to }) => {
    const writer = new TopicWriter(
      recording,
      `/${sourceTokens.get(start.state.data.source)}`,
      start.state,
      () => scene,
    );
    return replaySource(log, engines, start, {
      shouldStopBefore: ({ seq }) => seq > to,
      onStep: (simulator, step) => writer.writeStep(simulator, step),
      onEvent: (event) => writer.alignTickTime(event),
      afterEvent(event, engine) {
        writer.writeEvent(event, engine);
        return recording.flush();
      },
      onProgress: options.onProgress,
    });
  });

  await recording.end();
  return { ...buildReplayReport(reports), messages: recording.messageCount };
}

/**
 * Writes one source's topics. Time is monotonic: wall time between motions and simulated time within one,
 * so an unpaced motion plays at its true speed and delays the events after it.
 */
class TopicWriter {
  private timeNs = 0n;
  private lastStep: number | undefined;
  private readonly tokensByDescription = new WeakMap<Description, Record<"points" | "sensors", Map<string, string>>>();

  constructor(
    private readonly recording: RosRecording,
    private readonly namespace: string,
    private readonly state: SourceState,
    private readonly getScene: () => VisualScene | undefined,
  ) {}

  writeStep(simulator: Simulator, step: number): void {
    const { step_s } = this.state.machine.description;
    const isTickStart = this.lastStep === undefined && !this.state.data.run;
    this.timeNs += BigInt(Math.round((step - (this.lastStep ?? step)) * step_s * 1e9));
    this.lastStep = step;
    // Ticks start at the end state of the previous ones, which is already written.
    if (isTickStart) return;

    this.writeReadings(takeReadings(simulator));
    this.writeTransforms(simulator.save());
  }

  /** A `ticked` event is recorded after its steps, so they start before its timestamp. */
  alignTickTime(event: Event): void {
    if (event.type !== "ticked") return;

    const { description, snapshot } = this.state.machine;
    this.advanceTime(event.at - 1000 * (event.snapshot.step - snapshot.step) * description.step_s);
  }

  /** `event` must have been folded. */
  writeEvent(event: Event, engine: Engine | undefined): void {
    const { machine, run } = this.state.data;
    const hasSteps = this.lastStep !== undefined;
    if (!hasSteps) this.advanceTime(event.at);
    if (!run) this.lastStep = undefined;

    if (!hasSteps && machine?.observed.seq === event.seq) {
      this.writeReadings(machine.observed.readings);
      if (engine) this.writeTransforms(Buffer.from(machine.snapshot.bytes, "base64"));
    }
    if (isRoutineEvent(event)) return;

    this.recording.queueMessage(`${this.namespace}/events`, "rcl_interfaces/Log", this.timeNs, {
      stamp: toRosTime(this.timeNs),
      level: LEVELS[event.type] ?? INFO,
      name: event.source,
      msg: `${new Date(event.at).toJSON()} #${event.seq} ${describeEvent(event)}`,
      function: event.type,
      line: event.seq,
    });
  }

  private advanceTime(wallMs: number): void {
    const wallNs = BigInt(Math.round(wallMs)) * 1_000_000n;
    if (wallNs > this.timeNs) this.timeNs = wallNs;
  }

  private writeReadings({ pos, vel, force, points, sensors }: Readings): void {
    const { recording, namespace, timeNs, state } = this;
    const { description } = state.machine;
    const tokens = this.tokensByDescription.getOrInsertComputed(description, () => ({
      points: toRosTokens(description.points),
      sensors: toRosTokens(description.sensors.map(({ id }) => id)),
    }));
    const header = { stamp: toRosTime(timeNs), frame_id: WORLD_FRAME };

    const name = description.joints.map(({ id }) => id);
    const joints = { header, name, position: toRosArray(pos), velocity: toRosArray(vel), effort: toRosArray(force) };
    if (pos.length > 0) recording.queueMessage(`${namespace}/joint_states`, "sensor_msgs/JointState", timeNs, joints);

    for (const [index, id] of description.points.entries()) {
      const [x, y, z] = points.slice(3 * index);
      const pose = { position: { x, y, z }, orientation: IDENTITY_ROTATION };
      const topic = `${namespace}/points/${tokens.points.get(id)}`;
      recording.queueMessage(topic, "geometry_msgs/PoseStamped", timeNs, { header, pose });
    }
    for (const [index, { id }] of description.sensors.entries()) {
      const data = sensors[index];
      const topic = `${namespace}/sensors/${tokens.sensors.get(id)}`;
      if (data !== null) recording.queueMessage(topic, "std_msgs/Float64", timeNs, { data });
    }
  }

  private writeTransforms(savedState: Uint8Array): void {
    const scene = this.getScene();
    if (!scene) return;

    const header = { stamp: toRosTime(this.timeNs), frame_id: WORLD_FRAME };
    const poses = scene.computePoses(savedState);
    const transforms = scene.geometry.bodies.map(({ id }, body) => {
      const [x, y, z, qw, qx, qy, qz] = poses.slice(body * POSE_LENGTH, (body + 1) * POSE_LENGTH);
      const transform = { translation: { x, y, z }, rotation: { x: qx, y: qy, z: qz, w: qw } };
      return { header, child_frame_id: `${this.state.data.source}/${id}`, transform };
    });
    this.recording.queueMessage("/tf", "tf2_msgs/TFMessage", this.timeNs, { transforms });
  }
}

/** By ROS convention an unmeasured array is empty. A single missing value becomes NaN. */
function toRosArray(values: (number | null)[]): number[] {
  return values.every((value) => value === null) ? [] : values.map((value) => value ?? NaN);
}

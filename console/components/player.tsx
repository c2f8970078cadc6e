import { type Signal, useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { getLimitLabel } from "../../src/envelope/limits/index.js";
import type { Preview } from "../../src/events/proposal.js";
import type { Trace, Track } from "../../src/protocol/queries.js";
import { formatAmount } from "../format/numbers.js";
import type { SceneFrame } from "../scene/scene-state.js";
import { prefersReducedMotion } from "../state/media.js";
import { ErrorMessage } from "./primitives.js";
import { Legend, Viewport } from "./viewport.js";

/** The playback time that the 3D view, the plots and the step list share. */
export interface Playhead {
  time: Signal<number>;
  isPlaying: Signal<boolean>;
  duration: number;
  seek(time: number): void;
}

/** Starts at the stop time, if any. Otherwise a preview plays once, and a finished move starts at its end. */
export function usePlayhead(trace: Trace | undefined): Playhead {
  const [time, isPlaying] = [useSignal(0), useSignal(false)];
  const duration = Math.max(trace?.preview.times.at(-1) ?? 0, trace?.real?.times.at(-1) ?? 0);

  useEffect(() => {
    const stopTime = trace && getStopTime(trace);
    time.value = stopTime ?? (trace?.real ? duration : 0);
    isPlaying.value = trace !== undefined && stopTime === undefined && !trace.real && !prefersReducedMotion.value;
  }, [trace]);

  const seek = (to: number) => {
    isPlaying.value = false;
    time.value = Math.min(duration, Math.max(0, to));
  };
  return { time, isPlaying, duration, seek };
}

export function getStopTime({ violation, held_after_s }: Trace): number | undefined {
  return violation?.after_s ?? held_after_s ?? undefined;
}

/** Returns the index of the last frame at or before `time`. */
export function findFrameIndex({ times }: Track, time: number): number {
  const index = times.findLastIndex((each) => each <= time + 1e-6);
  return Math.max(0, index);
}

interface PlayerProps {
  trace: Trace | undefined;
  error?: string;
  playhead: Playhead;
  arrivals?: Preview["arrivals"];
}

export function Player({ trace, error, playhead, arrivals }: PlayerProps) {
  const setup = useMemo(
    () => trace && { ...trace, tracks: trace.real ? [trace.preview, trace.real] : [trace.preview] },
    [trace],
  );
  if (!trace || !setup)
    return (
      <p class="card viewport placeholder">
        {error ? `No preview can be drawn. ${error}` : "Executing the move again…"}
      </p>
    );

  return (
    <section class="card player" aria-label="The move">
      {trace.preview.poses.length > 0 && (
        <Viewport setup={setup} frame={buildSceneFrame(trace, playhead.time.value)}>
          <Legend envelope={trace.envelope} showPredicted showReal={trace.real !== null} />
        </Viewport>
      )}
      <PlaybackControls trace={trace} playhead={playhead} arrivals={arrivals} />
      {trace.divergence && (
        <ErrorMessage
          message={`Executing it again differs from the log, so this may not be what happened: ${trace.divergence}`}
        />
      )}
    </section>
  );
}

/** Shows the real pose with the prediction as a ghost or, for a preview, the prediction with its final pose. */
function buildSceneFrame({ preview, real, violation, point_ids }: Trace, time: number): SceneFrame {
  const track = real ?? preview;
  const frame = findFrameIndex(track, time);
  const isViolated = violation?.after_s !== undefined && time + 1e-6 >= violation.after_s;
  const parts = isViolated ? [violation.part ?? "", ...(violation.bodies ?? [])] : [];

  const pointIndex = point_ids.findIndex((id) =>
    parts.some((part) => part === id || part.replace(/_[xyz]$/, "") === id),
  );
  const violationPoint = track.points[findFrameIndex(track, violation?.after_s ?? 0)]?.slice(
    3 * pointIndex,
    3 * pointIndex + 3,
  );
  return {
    poses: track.poses[frame] ?? [],
    ghost: real ? preview.poses[findFrameIndex(preview, time)] : preview.poses.at(-1),
    violatingIds: parts,
    marker: pointIndex >= 0 ? violationPoint : undefined,
  };
}

export function TimeMarker({ time, duration, isStop }: { time?: number; duration: number; isStop?: boolean }) {
  return (
    time !== undefined && <i class={isStop ? "stop-marker" : ""} style={{ left: `${(100 * time) / duration}%` }} />
  );
}

function PlaybackControls({ trace, playhead, arrivals = [] }: PlayerProps & { trace: Trace }) {
  const { time, isPlaying, duration, seek } = playhead;
  const stopTime = getStopTime(trace);
  const { violation } = trace;

  useEffect(() => {
    if (!isPlaying.value) return;

    const startMs = performance.now() - 1000 * (time.value >= duration ? 0 : time.value);
    let animationFrameId = requestAnimationFrame(function advancePlayhead() {
      time.value = Math.min(duration, (performance.now() - startMs) / 1000);
      if (time.value < duration) animationFrameId = requestAnimationFrame(advancePlayhead);
      else isPlaying.value = false;
    });
    return () => cancelAnimationFrame(animationFrameId);
  }, [isPlaying.value, duration]);

  const togglePlayback = () => {
    isPlaying.value = !isPlaying.value;
  };

  return (
    <div class="playback-controls">
      <button type="button" class="play" onClick={togglePlayback}>
        {isPlaying.value ? "Pause" : "Play"}
      </button>
      <div class="scrubber">
        <input
          type="range"
          aria-label="Time into the move"
          aria-valuetext={`${time.value.toFixed(2)} seconds`}
          min={0}
          max={duration}
          step="any"
          value={time.value}
          onInput={(event) => seek(event.currentTarget.valueAsNumber)}
        />
        <div class="ticks">
          {arrivals.slice(0, -1).map(({ after_s }) => (
            <TimeMarker key={after_s} time={after_s} duration={duration} />
          ))}
          <TimeMarker time={stopTime} duration={duration} isStop />
        </div>
      </div>
      <span class="time-display small muted">{`${time.value.toFixed(2)} / ${duration.toFixed(2)} s`}</span>

      {stopTime !== undefined && (
        <button type="button" class="seek-button small" onClick={() => seek(stopTime)}>
          {violation?.part ? `Limit broken: ${getLimitLabel({ ...violation, part: violation.part })}` : "Stopped"} at{" "}
          {formatAmount(stopTime, "s", 3)}
        </button>
      )}
    </div>
  );
}

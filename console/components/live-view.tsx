import { useEffect, useMemo } from "preact/hooks";
import type { QueryResult, Trace } from "../../src/protocol/queries.js";
import type { StatusLabel } from "../format/labels.js";
import { findSource } from "../state/cell.js";
import { type QueryState, useQuery } from "../state/hooks.js";
import { prefersReducedMotion } from "../state/media.js";
import { session } from "../state/session.js";
import type { Playhead } from "./player.js";
import { Chip } from "./primitives.js";
import { Trends } from "./trends.js";
import { hasWebGl, Legend, Viewport } from "./viewport.js";

/** Matches the duration of a slice. */
const MOVING_POLL_INTERVAL_MS = 100;
const IDLE_POLL_INTERVAL_MS = 1000;

type LiveState = QueryState<QueryResult<"live">>;
type LiveViewProps = { source: string; trace?: Trace };

export function useLiveState(source: string): LiveState {
  const isMoving = findSource(source)?.moving;
  return useQuery(
    source,
    (client, signal) => client.live(source, signal),
    isMoving ? MOVING_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS,
  );
}

/** Shows the live state of `source` over the predicted path in `trace`. `playhead` tracks the real motion. */
export function LiveView({ source, trace, playhead }: LiveViewProps & { playhead: Playhead }) {
  const live = useLiveState(source);
  const after_s = live.data?.after_s;
  useEffect(() => playhead.seek(after_s ?? playhead.time.peek()), [after_s]);

  return <LiveViewport source={source} live={live} trace={trace} />;
}

export function LiveViewport({ source, trace, live }: LiveViewProps & { live: LiveState }) {
  const { model_sha256, poses, seq } = live.data ?? {};
  const revision = findSource(source)?.revision;
  const { data: envelope } = useQuery(`${model_sha256} ${revision}`, (client) => client.envelope({ source }));
  const transitionMs = prefersReducedMotion.value ? 0 : MOVING_POLL_INTERVAL_MS;

  const setup = useMemo(
    () => model_sha256 && envelope && { model_sha256, envelope, tracks: trace ? [trace.preview] : [] },
    [model_sha256, envelope, trace],
  );
  const frame = useMemo(() => poses && { poses, ghost: trace?.preview.poses.at(-1), transitionMs }, [seq, trace]);

  if (poses === null || !hasWebGl()) return <Trends source={source} />;
  if (!setup || !frame) return <p class="card viewport placeholder">{live.error ?? "Loading the model…"}</p>;

  return (
    <section class="card player" aria-label="Live view">
      <Viewport setup={setup} frame={frame}>
        <span class="overlay">
          <Chip status={getLiveStatus(live)} />
        </span>
        <Legend envelope={setup.envelope} showPredicted={trace !== undefined} />
      </Viewport>
    </section>
  );
}

function getLiveStatus({ error }: LiveState): StatusLabel {
  if (session.value?.read_only) return ["Recorded", "neutral"];
  return error ? ["Not live", "danger"] : ["Live", "active"];
}

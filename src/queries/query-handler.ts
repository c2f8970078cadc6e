import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Mutex } from "async-mutex";
import { LRUCache } from "lru-cache";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import { writeBundle } from "../export/bundle-writer.js";
import { readStoredEvent } from "../log/chain.js";
import { foldNewEvents, loadSource } from "../log/load.js";
import { convertLogErrorToRefusal, type LogReader } from "../log/log.js";
import { loadModel } from "../log/models.js";
import { NotInLogError } from "../log/sources.js";
import type { SourceState } from "../projections/source-state.js";
import type { Query, QueryKind } from "../protocol/queries.js";
import type { OpenDevice, OpenScene } from "../replay/engine.js";
import { searchHistory } from "./history-search.js";
import { buildLiveView } from "./live-view.js";
import type { RunQuery } from "./query-service.js";
import { getProposedEvent, selectSpans } from "./selection.js";
import { Tracer } from "./tracer.js";
import { queryTrend } from "./trend.js";

const MAX_CACHED_SCENES = 4;
const MAX_CACHED_SOURCES = 64;

export interface ModelLoaders {
  openDevice: OpenDevice;
  openScene: OpenScene;
}

type Handlers = { [Kind in QueryKind]: (query: Query<Kind>) => Promise<Answer<object>> };

/** The handler runs physics and long searches, so it belongs in a worker thread. */
export function createQueryHandler(log: LogReader, { openDevice, openScene }: ModelLoaders): RunQuery {
  const getScene = memoizeAsync(MAX_CACHED_SCENES, async (hash) => openScene(await loadModel(log, hash)));
  const getProjection = memoizeAsync(MAX_CACHED_SOURCES, async (source) => ({
    loaded: await loadSource(log, source),
    mutex: new Mutex(),
  }));
  const tracer = new Tracer(log, openDevice, getScene);

  const queryCurrentState = async (source: string, buildResult: (state: SourceState) => Promise<object>) => {
    const { loaded, mutex } = await getProjection(source);
    const { state } = await mutex.runExclusive(() => foldNewEvents(loaded, log));
    if (!state.data.machine) return refuse("offline", `No simulator has attached to ${source} yet.`);
    return succeed(await buildResult(state));
  };

  const handlers: Handlers = {
    history: (query) => searchHistory(log, query),
    trend: ({ source }) => queryCurrentState(source, (state) => queryTrend(log, state)),
    live: ({ source }) =>
      queryCurrentState(source, async (state) =>
        buildLiveView(state, await getScene(state.machine.description.model_sha256)),
      ),
    trace: async ({ proposal_id }) => tracer.getTrace(await getProposedEvent(log, proposal_id)),
    async refusal({ source, seq }) {
      const stored = await readStoredEvent(log, source, seq);
      return stored ? tracer.getTrace({ source, seq }) : refuse("not_found", `${source} has no event ${seq}.`);
    },
    async bundle({ proposal_id: proposal }) {
      const zip = new PassThrough();
      const [bytes] = await Promise.all([buffer(zip), writeBundle(log, zip, selectSpans(log, { proposal }), proposal)]);
      return succeed(bytes);
    },
    async geometry({ model_sha256 }) {
      const scene = await getScene(model_sha256).catch(() => undefined);
      return scene ? succeed(scene.geometry) : refuse("not_found", "The log has no such model with geometry.");
    },
  };

  // A log may allocate state for each source that it is asked about, so unknown sources are refused first.
  const dispatchQuery = async (kind: QueryKind, query: object) => {
    const source = "source" in query ? query.source : undefined;
    const isKnown = source === undefined || (await log.listSources()).some(({ id }) => id === source);
    return isKnown ? handlers[kind](query as never) : refuse("not_found", `There is no source ${source}.`);
  };

  return async (kind, query) => {
    const answer = await dispatchQuery(kind, query).catch(convertErrorToRefusal);
    if (!answer.ok) return answer;
    const { data } = answer;
    return succeed(data instanceof Uint8Array ? data : new TextEncoder().encode(JSON.stringify(data)));
  };
}

/** Caches the last `max` results of `load`, except rejections. */
function memoizeAsync<Value>(max: number, load: (key: string) => Promise<Value>) {
  const cache = new LRUCache<string, Promise<Value>>({ max, memoMethod: (key) => load(key) });
  return (key: string) =>
    cache.memo(key).catch((error) => {
      cache.delete(key);
      throw error;
    });
}

/** An error loses its class across threads, so those meant for the user become refusals here. */
function convertErrorToRefusal(error: Error): Refused {
  return error instanceof NotInLogError ? refuse("not_found", error.message) : convertLogErrorToRefusal(error);
}

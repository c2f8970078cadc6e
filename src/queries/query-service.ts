import type { Answer } from "../events/refusal.js";
import type { Query, QueryKind } from "../protocol/queries.js";
import type { EventFeed } from "./event-follower.js";

/** Returns the encoded response body, so that the thread that serves stops never encodes it. */
export type RunQuery = <Kind extends QueryKind>(kind: Kind, query: Query<Kind>) => Promise<Answer<Uint8Array>>;

/** The read side of a cell, as the transports use it. */
export interface QueryService extends EventFeed {
  runQuery: RunQuery;
  /** True for a recording, which has no machine. */
  readOnly: boolean;
}

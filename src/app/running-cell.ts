import type { Gate } from "../bridge/gate.js";
import type { SourceService } from "../bridge/source-service.js";
import type { Cell } from "../cell/cell.js";
import type { Log } from "../log/log.js";
import type { CommitListener } from "./commit-emitter.js";

export type ProcessLog = (detail: { source?: string; by?: string; code?: string }, message: string) => void;

export interface RunningOptions {
  /** Simulated seconds per second. The default is 1. */
  pace?: number | "max" | undefined;
  /** Receives the warnings that `holdpoint up` writes to its process log. */
  onTrouble?: ProcessLog | undefined;
  /** Receives what has changed since the log was last served, such as a model. The default is `onTrouble`. */
  onNotice?: ProcessLog | undefined;
}

export interface RunningCell {
  cell: Cell;
  gate: Gate;
  log: Log;
  /** Calls `listener` with each commit of every source. Returns the function that unsubscribes. */
  subscribe(listener: CommitListener): () => void;
  vitals: Vitals;
  /** Holds any moving machine, records the shutdown and releases the data directory or the sources. */
  close(): Promise<void>;
}

/** The health of this process, for monitoring. */
export interface Vitals {
  /** Returns undefined if the process can serve requests. */
  getUnreadyReason(): Promise<string | undefined> | string | undefined;
  getOwnedSources(): SourceService[];
  /** Includes this node. */
  countLiveNodes(): number;
  /** Counts the sources that this node cannot take over because its setup differs from the owner's. */
  countMismatchedSources(): number;
  /** Subscribes to this process's commits only. */
  subscribe(listener: CommitListener): () => void;
}

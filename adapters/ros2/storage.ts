/** Keeps one record from exhausting the memory of the process. */
export const MAX_RECORD_BYTES = 128 * 1024 * 1024;

export interface Topic {
  name: string;
  type: string;
  encoding: string;
}

export type TopicFilter = (topicId: number) => boolean;

export interface StoredMessage {
  /** By the recorder's clock. */
  logTimeNs: bigint;
  data: Uint8Array;
}

export interface Batch {
  messages: StoredMessage[];
  /** The position of the next batch; null at the end of the file. */
  next: number | null;
  /** The approximate number of bytes read. */
  cost: number;
}

/** One file of a recording. Reads are synchronous, like `Simulator.step`, and resume from a saved batch position. */
export interface Storage extends Disposable {
  /** The topics read so far, by an id that is unique within the file. */
  readonly topics: Map<number, Topic>;
  /** The first `position` is 0. Throws if the file is truncated or corrupt. */
  readBatch(position: number, isSelected: TopicFilter): Batch;
}

export type ReadBatch = (part: number, position: number) => Batch;

/** `parts` gives the selected topic ids of each of `storages`. */
export function createBatchReader(storages: Storage[], parts: { topics: number[] }[]): ReadBatch {
  return (part, position) =>
    (storages[part] as Storage).readBatch(position, (id) => !!parts[part]?.topics.includes(id));
}

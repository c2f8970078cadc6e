import { existsSync, statSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { ModelError } from "../../src/device/model.js";
import type { Batch, Storage, Topic, TopicFilter } from "./storage.js";

/** A batch is a range of row ids, which bounds the query time for a rare topic in a large file. */
const BATCH_ROWS = 1024;
/** Skipping a row reads one page, whatever its message size. */
const ROW_COST = 256;

/** Reads a rosbag2 `.db3` file without writing to it or to its directory. */
export class SqliteStorage implements Storage {
  readonly topics = new Map<number, Topic>();
  private readonly database: DatabaseSync;

  /** `header` is the first 100 bytes of the file. */
  constructor(
    private readonly path: string,
    private readonly header: Buffer,
  ) {
    const uri = `${pathToFileURL(path)}${existsSync(`${path}-wal`) ? "" : "?immutable=1"}`;
    // Defensive mode ignores `writable_schema`.
    this.database = new DatabaseSync(uri, { readOnly: true, defensive: false, readBigInts: true, returnArrays: true });
  }

  readBatch(position: number, isSelected: TopicFilter): Batch {
    if (this.topics.size === 0) this.readTopics();

    const ids = [...this.topics.keys()].filter(isSelected).join();
    const end = position + BATCH_ROWS;
    const sql = `SELECT timestamp, data FROM messages WHERE id >= ? AND id < ? AND topic_id IN (${ids}) ORDER BY id`;
    const rows = this.queryRows<[bigint, Uint8Array]>(sql, position, end);
    const messages = rows.map(([logTimeNs, data]) => ({ logTimeNs, data }));
    const [nextRow] = this.queryRows<[bigint]>("SELECT id FROM messages WHERE id >= ? ORDER BY id LIMIT 1", end);

    const cost = messages.reduce((sum, { data }) => sum + data.length, BATCH_ROWS * ROW_COST);
    return { messages, next: nextRow ? Number(nextRow[0]) : null, cost };
  }

  [Symbol.dispose](): void {
    this.database.close();
  }

  private readTopics(): void {
    const { size } = statSync(this.path);
    const pageSize = this.header.readUInt16BE(16);
    const expectedSize = (pageSize === 1 ? 65_536 : pageSize) * this.header.readUInt32BE(28);

    try {
      // Lets SQLite read the topics of a truncated file.
      this.database.exec("PRAGMA writable_schema = ON");
      const sql = "SELECT id, name, type, serialization_format FROM topics";
      for (const [id, name, type, encoding] of this.queryRows<[bigint, string, string, string]>(sql))
        this.topics.set(Number(id), { name, type, encoding });
    } catch (error) {
      if (size >= expectedSize)
        throw new ModelError(`it is an SQLite file, but not a rosbag2 recording (${(error as Error).message})`);
    }
    if (size < expectedSize) throw new ModelError(`it is truncated: it has ${size} of its ${expectedSize} bytes`);
  }

  private queryRows<Row>(sql: string, ...parameters: number[]): Row[] {
    return this.database.prepare(sql).all(...parameters) as Row[];
  }
}

import { BundleReader } from "../log/bundle/bundle-reader.js";
import type { LogReader } from "../log/log.js";
import { SqliteReader } from "../log/sqlite/sqlite-reader.js";
import type { NatsAddress } from "../nats/address.js";
import { createSqliteErrorHandler } from "./sqlite-errors.js";

/** The NATS broker if `nats` is set, otherwise the directory `data`. */
export interface LogLocation extends Partial<NatsAddress> {
  data: string;
}

/** Opens `bundlePath`, or else the log at `location`, read-only for the duration of `use`. */
export async function withLogReader<Result>(
  bundlePath: string | undefined,
  location: LogLocation,
  use: (log: LogReader) => Promise<Result>,
): Promise<Result> {
  const { data, nats } = location;
  if (bundlePath === undefined && nats !== undefined) {
    return (await import("./broker.js")).withJetStreamLog({ ...location, nats }, use);
  }

  const log = await (bundlePath === undefined ? SqliteReader.open(data) : BundleReader.open(bundlePath));
  return use(log)
    .catch(createSqliteErrorHandler(data))
    .finally(() => log.close());
}

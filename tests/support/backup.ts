import { join } from "node:path";
import { expect, vi } from "vitest";
import { Traffic } from "../../bench/crashes/traffic.js";
import type { OperatorClient } from "../../src/client/operator-client.js";
import type { LogReader } from "../../src/log/log.js";
import { buildArmSource, writeCell } from "./cells.js";
import { createTempDirectory } from "./cleanup.js";
import { runCliJson } from "./server-log.js";

const SOURCES = ["left", "right"];

export function writeTwoSourceCell(): string {
  return writeCell(Object.fromEntries(SOURCES.map((id) => [id, buildArmSource({ adapter: "builtin" })])));
}

/** Runs `backup` with `storeFlags` while both sources of `writeTwoSourceCell` move without a pause. */
export async function backUpUnderLoad({ ana, ben }: Record<"ana" | "ben", OperatorClient>, storeFlags: string[]) {
  const traffic = new Traffic(SOURCES, "backup");
  const load = new AbortController();
  const requests = traffic.sendRequests(ben, ana, load.signal);
  await vi.waitUntil(() => traffic.acknowledged.length > 20, 60_000);

  const acknowledged = [...traffic.acknowledged];
  const path = join(createTempDirectory(), "backup.zip");
  const { head } = await runCliJson("backup", ...storeFlags, "--out", path).finally(() => load.abort());
  await requests;
  expect(traffic.acknowledged.length).toBeGreaterThan(acknowledged.length);

  /** Returns what was acknowledged before the backup began, and is not in `log`. */
  const findLostEvents = (log: LogReader) => traffic.findLostEvents(log, acknowledged);
  return { path, head, findLostEvents };
}

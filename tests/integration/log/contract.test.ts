import { MemoryLog } from "../../../src/log/memory-log.js";
import { SqliteLog } from "../../../src/log/sqlite/sqlite-log.js";
import { createTempDirectory, registerCleanup } from "../../support/cleanup.js";
import { describeLogContract } from "../../support/log-contract.js";

describeLogContract("MemoryLog", async () => {
  const log = new MemoryLog();
  return { log, openSecondWriter: async () => log, reopen: async () => log };
});

describeLogContract("SqliteLog", async () => {
  const directory = createTempDirectory();
  let log = await SqliteLog.open(directory);
  registerCleanup(() => log.close());

  const reopen = async () => {
    await log.close();
    log = await SqliteLog.open(directory);
    return log;
  };
  // The directory lock excludes other processes, so a second writer shares this instance.
  return { log, openSecondWriter: async () => log, reopen };
});

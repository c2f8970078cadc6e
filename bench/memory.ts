import { readFileSync } from "node:fs";

/**
 * The most memory that a process has had resident, in MB, on Linux. `process.resourceUsage().maxRSS` would not do:
 * a child starts with its parent's.
 */
export function readPeakMemoryMb(pid = process.pid): number {
  const kibibytes = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return (Number(kibibytes) * 1024) / 1e6;
}

import { setTimeout as delay } from "node:timers/promises";
import type { LocalCluster } from "../../src/app/local-cluster.js";
import type { ManagedProcess } from "../../src/app/managed-process.js";
import { printError } from "../../src/cli/terminal/output.js";
import type { FaultProxies, PartitionMode } from "../nats/fault-proxies.js";
import type { SeededRandom } from "./seeded-random.js";

const KINDS = ["servers", "nodes", "adapters"] as const;
const ACTIONS = ["kill", "freeze", "partition"] as const;
/** From less than the runner's 250 ms to more than a lease, a heartbeat timeout or an election. */
const DURATIONS_MS = [150, 600, 1500, 2500, 4000];

export interface Fault {
  kind: (typeof KINDS)[number];
  action: (typeof ACTIONS)[number];
  target: ManagedProcess;
  mode: PartitionMode;
  delayMs: number;
  durationMs: number;
}

/** Rounds of one to three overlapping faults on different kinds of process. Each nine cover every combination. */
export function* generateFaultRounds(count: number, cluster: LocalCluster, random: SeededRandom): Generator<Fault[]> {
  const combinations = KINDS.flatMap((kind) => ACTIONS.map((action) => ({ kind, action })));
  let remaining: typeof combinations = [];
  let round: Fault[] = [];

  for (let index = 0; index < count; index++) {
    if (remaining.length === 0) remaining = random.shuffleItems(combinations);
    const nextIndex = remaining.findIndex(({ kind }) => round.every((fault) => fault.kind !== kind));

    if (round.length > 0 && (nextIndex < 0 || random.nextBoolean(0.2))) {
      yield round;
      round = [];
    }
    const [combination] = remaining.splice(Math.max(0, nextIndex), 1) as [(typeof combinations)[number]];
    const timing = { delayMs: random.nextNumber(0, 800), durationMs: random.pickItem(DURATIONS_MS) };
    round.push({
      ...combination,
      ...timing,
      target: random.pickItem(cluster[combination.kind]),
      mode: random.pickItem(["reset", "stall"]),
    });
  }
  if (round.length > 0) yield round;
}

/** Resolves when the fault is over, and its target is running and connected again or has failed to start. */
export async function injectFault(
  { action, target, mode, delayMs, durationMs }: Fault,
  proxies: FaultProxies,
): Promise<void> {
  await delay(delayMs);
  if (action === "kill") await target.stop("SIGKILL");
  if (action === "freeze") target.sendSignal("SIGSTOP");
  if (action === "partition") proxies.partition(target.name, mode);

  await delay(durationMs);
  if (action === "kill") await target.start().catch((error: Error) => printError(error.message));
  if (action === "freeze") target.sendSignal("SIGCONT");
  if (action === "partition") proxies.heal(target.name);
}

export function describeFault({ action, target, mode, durationMs }: Fault): string {
  return `${action} ${target.name}${action === "partition" ? ` (${mode})` : ""} for ${durationMs} ms`;
}

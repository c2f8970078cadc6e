import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { stringify } from "yaml";
import { withTokenTable } from "../../src/app/broker.js";
import { LocalCluster, type LocalClusterOptions } from "../../src/app/local-cluster.js";
import type { OperatorClient } from "../../src/client/operator-client.js";
import { addToken, identityOf } from "../../src/identity/tokens.js";
import { createTempDirectory } from "../files.js";
import { resolveNatsServer } from "./nats-server.js";

export const OPERATOR_IDS = ["person:proposer", "person:approver"] as const;
export type Operators = [proposer: OperatorClient, approver: OperatorClient];

// `exit` handlers stop the servers and remove the temporary directory.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(2));

/** The path of a cell with a two-joint arm for each id, and no limit on rate or episode. */
export function writeArmCell(ids: string[], adapter: "mujoco" | "builtin"): string {
  const limits = { pos_min: -1.5, pos_max: 1.5, vel_max: 1, force_max: 10 };
  const envelope = {
    envelope_version: 0,
    on_violation: "reject",
    allowed_commands: ["set_position_target"],
    targets: { joint_1: limits, joint_2: limits },
    rate: { max_commands_per_s: 1e6 },
    episode: { max_sim_time_s: 1e9, max_steps: 1e12 },
  };
  const sources = Object.fromEntries(
    ids.map((id) => [id, { adapter, model: "arm2", capability: "control", envelope }]),
  );

  const path = join(createTempDirectory(), "cell.yaml");
  writeFileSync(path, stringify({ org: "bench", sources }, { aliasDuplicateObjects: false }));
  return path;
}

export function buildMoveArgs(source: string, value: number) {
  return { source, command: "set_position_target", target: "joint_1", value, unit: "rad" };
}

/** Running servers, with a token for each id. */
export async function startServers<Id extends string>(
  options: Pick<LocalClusterOptions, "cell" | "servers" | "getProxyPort"> & { flags?: string[] },
  ids: readonly Id[],
) {
  const cluster = new LocalCluster({ ...options, binary: resolveNatsServer(), directory: createTempDirectory() });
  await cluster.startServers(options.flags);

  const tokens = {} as Record<Id, string>;
  await withTokenTable(cluster.getNatsAddress("node"), async (store) => {
    for (const id of ids) tokens[id] = await addToken(store, identityOf(id));
  });
  return { cluster, tokens };
}

/** Returns false after `timeoutMs`. A `predicate` that throws counts as false. */
export async function pollUntil(predicate: () => unknown, timeoutMs: number, intervalMs = 20): Promise<boolean> {
  for (const deadlineMs = performance.now() + timeoutMs; performance.now() < deadlineMs; await delay(intervalMs)) {
    if (await Promise.try(predicate).catch(() => false)) return true;
  }
  return false;
}

export async function waitUntil(description: string, predicate: () => unknown, intervalMs?: number): Promise<void> {
  if (!(await pollUntil(predicate, 60_000, intervalMs)))
    throw new Error(`timed out after 60 s waiting for ${description}`);
}

/** Resolves to the proposal's id once it is approved. */
export async function approveMove([proposer, approver]: Operators, source: string, value: number): Promise<string> {
  const { proposal, digest } = await proposer.propose(buildMoveArgs(source, value));
  const proposal_id = proposal?.proposal_id as string;

  await approver.approve({ proposal_id, digest: digest as string });
  return proposal_id;
}

import { SourceBridge } from "../bridge/source-bridge.js";
import { HOLDPOINT_VERSION } from "../events/version.js";
import { GENESIS } from "../log/chain.js";
import { CorruptLogError, type Log } from "../log/log.js";
import type { Simulation } from "./simulation/simulation.js";
import type { SourceHarness } from "./simulation/source-harness.js";

const DETECTION_TIMEOUT_MS = 1500;

/** Ends every bridge, and starts one on a corrupted `copy` of the log. It must not attach the surviving runner. */
export async function checkCorruptLogDetected(cell: Simulation, copy: Log): Promise<void> {
  const { context } = cell;
  const { damage, embedded } = context.conditions;
  const harness = cell.harnesses[0] as SourceHarness;
  const { id: source, state } = harness;
  if (!damage || embedded) return;

  for (const process of cell.processes) process.end();
  context.recordFault(damage);

  const lastProposalSeq = [...state.proposals.values()].at(-1)?.proposed.seq ?? 1;
  const isAltered = damage === "log is altered";
  const batches = context.store.read(source, 1, isAltered ? state.seq : lastProposalSeq - 1);
  const events = (await Array.fromAsync(batches)).flat();
  const last = events.at(-1);
  if (isAltered && last) events[state.seq - 1] = { ...last, text: last.text.replace('"at":', '"at":1') };
  await copy.claimSourceNumber(source);
  await copy.append(source, GENESIS, events);

  const bridge = await SourceBridge.start({
    source,
    setup: state.setup,
    log: copy,
    clock: context.clock,
    pace: null,
    holdpointVersion: HOLDPOINT_VERSION,
    port: {
      send: (message) => harness.toRunner.send(message),
      listen: (onMessage) => harness.connections.add({ onMessage }),
    },
  }).catch((error) => (error instanceof CorruptLogError ? undefined : Promise.reject(error)));
  if (!bridge) return;

  await cell.advance(DETECTION_TIMEOUT_MS, () => !!bridge.termination || bridge.state.name !== "offline");
  if (bridge.termination?.cause !== "corrupt_log") harness.addFinding(10, `undetected: ${damage}`);
}

import { randomBytes } from "node:crypto";
import type { Gate } from "../bridge/gate.js";
import { LocalSource } from "../bridge/local-source.js";
import { SourceBridge, type SourceBridgeOptions } from "../bridge/source-bridge.js";
import type { SourceService } from "../bridge/source-service.js";
import type { Cell } from "../cell/cell.js";
import type { Description } from "../events/description.js";
import { HOLDPOINT_VERSION } from "../events/version.js";
import type { Log } from "../log/log.js";
import { logSearch } from "../queries/log-search.js";
import { systemClock } from "../runner/clock.js";
import type { CommitListener } from "./commit-emitter.js";
import { describeModelChange, describeSimulatorChange } from "./model-changes.js";
import { GateWithRemovedSources, openRemovedSources } from "./removed-sources.js";
import type { RunningOptions } from "./running-cell.js";

export type BridgeOptions = Omit<SourceBridgeOptions, "clock" | "pace" | "holdpointVersion" | "onError">;

/** Takes ownership of a source, on the system clock. */
export async function startSource(options: BridgeOptions, { pace = 1, onTrouble, onNotice }: RunningOptions) {
  const { source, log, setup } = options;
  const report = (message: string) => (onNotice ?? onTrouble)?.({ source }, message);
  let recorded: Description | undefined;

  const bridge = await SourceBridge.start({
    ...options,
    clock: systemClock,
    pace: pace === "max" ? null : pace,
    holdpointVersion: HOLDPOINT_VERSION,
    onError: (message) => onTrouble?.({ source }, message),
    onCommit(events) {
      options.onCommit?.(events);
      const [event] = events;
      if (event?.type !== "runner_attached") return;

      const isSameModel = recorded?.model_sha256 === setup.model_sha256;
      if (recorded && isSameModel && event.new_episode)
        report(describeSimulatorChange(source, recorded, event.description));
      recorded = event.description;
    },
  });

  recorded = bridge.state.data.machine?.description;
  if (recorded && recorded.model_sha256 !== setup.model_sha256) {
    report(await describeModelChange(log, source, recorded, setup.model_sha256));
  }
  return { bridge, service: new LocalSource(bridge, { log, search: logSearch, clock: systemClock, generateId }) };
}

/** Waits until the runner is attached and any interrupted motion is at rest. */
export function waitUntilReady(bridge: SourceBridge, timeoutMs: number): Promise<void> {
  return bridge.waitUntil(() => bridge.state.name !== "offline" && bridge.state.data.run === null, timeoutMs);
}

/** Reports the sources that have left the cell or are new to `log`. Call it before any source starts. */
export async function prepareGate(
  { org, sources }: Cell,
  log: Log,
  { onTrouble, onNotice }: RunningOptions,
  onCommit?: CommitListener,
) {
  const ids = sources.map(({ id }) => id);
  const report = (source: string, message: string) => (onNotice ?? onTrouble)?.({ source }, message);
  const removed = await openRemovedSources(log, ids, report, onCommit);

  return (services: readonly SourceService[]): Gate =>
    new GateWithRemovedSources(removed, org, services, (by, kind, { error }) =>
      onTrouble?.({ by: by.id, code: error.code }, `a request to ${kind} was refused, outside any source's log`),
    );
}

export function generateId(): string {
  return randomBytes(8).toString("hex");
}

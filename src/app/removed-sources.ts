import { Mutex } from "async-mutex";
import { Gate } from "../bridge/gate.js";
import { AppendFailedError, Journal } from "../bridge/journal.js";
import { decideClear } from "../decisions/operator-actions.js";
import { type Answer, refuse, succeed } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import { convertLogErrorToRefusal, isLogError, type Log } from "../log/log.js";
import { describeStop } from "../projections/hold-text.js";
import { buildSourceStatus } from "../projections/views.js";
import type { Reply } from "../protocol/replies.js";
import type { Arguments } from "../protocol/requests.js";
import { parseArguments } from "../protocol/validation.js";
import type { CommitListener } from "./commit-emitter.js";

/** A source that is in the log but not in the cell, and that had a stop at start-up. No bridge runs for it. */
export class RemovedSource {
  private readonly mutex = new Mutex();

  constructor(
    private readonly journal: Journal,
    private readonly onCommit: CommitListener | undefined,
  ) {}

  /** Returns the last status that was read, and reads on in the background, since another node may clear the stop. */
  getStatus() {
    if (!this.mutex.isLocked()) this.mutex.runExclusive(() => this.journal.catchUp()).catch(() => {});
    return { ...buildSourceStatus(this.journal.state), state: "offline" as const, moving: null, pending: 0 };
  }

  /** The decision is the one that a bridge makes, so that the log replays. Only a granted clear is recorded. */
  clearStop(by: Identity, args: Arguments<"clear">): Promise<Answer<Reply<"clear">>> {
    const { journal } = this;
    const { state } = journal;
    const request = { kind: "clear", arguments: { ...args, stop_id: args.stop_id ?? state.stop?.stop_id } } as const;

    const decideAndCommit = async () => {
      await journal.catchUp();
      const decision = decideClear(state, { by, request });
      const events = "events" in decision ? decision.events : [];
      const [event] = events;
      if (event?.type === "request_refused") {
        const { code, message } = event.refusal;
        const remedy = `${state.data.source} did not end at rest. Put it back in the cell to clear its stop.`;
        return refuse(code, code === "offline" || code === "busy" ? remedy : message);
      }
      const committed = await journal.commit(events, Date.now());
      if (committed.length > 0) this.onCommit?.(committed);
      return succeed({ stopped: false as const });
    };
    return this.mutex
      .runExclusive(decideAndCommit)
      .catch((error) => (error instanceof AppendFailedError ? error.toRefusal() : convertLogErrorToRefusal(error)));
  }
}

/** Compares the sources in `log` with `cellIds`, before any of those starts, and reports the differences. */
export async function openRemovedSources(
  log: Log,
  cellIds: string[],
  report: (source: string, text: string) => void,
  onCommit?: CommitListener,
) {
  const removedIds: string[] = [];
  for (const { id } of await log.listSources()) {
    if (!cellIds.includes(id) && (await log.getHead(id))) removedIds.push(id);
  }
  const removed = new Map<string, RemovedSource>();
  if (removedIds.length === 0) return removed;

  for (const id of cellIds) {
    if (await log.getHead(id)) continue;
    const rename = `If it is ${removedIds.slice(-3).join(" or ")} renamed, it has none of that source's state or stops.`;
    report(id, `${id} is new to this log, so its episode starts anew. ${rename}`);
  }

  for (const id of removedIds) {
    try {
      const journal = await Journal.open(log, id);
      const { stops } = journal.state.data;
      if (stops.length === 0) continue;

      removed.set(id, new RemovedSource(journal, onCommit));
      const causes = stops.map((stop) => `Stopped by ${stop.by}: ${describeStop(stop)}`).join(" ");
      report(id, `${id} has left the cell with an uncleared stop. ${causes}`);
    } catch (error) {
      if (!isLogError(error)) throw error;
      report(id, `${id} has left the cell, and its stops cannot be read. ${error.message}`);
    }
  }
  return removed;
}

/** A gate that also shows the stops of removed sources, and lets an approver clear them. */
export class GateWithRemovedSources extends Gate {
  constructor(
    private readonly removed: ReadonlyMap<string, RemovedSource>,
    ...gateArguments: ConstructorParameters<typeof Gate>
  ) {
    super(...gateArguments);
  }

  override async status(by: Identity) {
    const answer = await super.status(by);
    if (!answer.ok) return answer;

    const removed_sources = [...this.removed.values()].map((each) => each.getStatus()).filter(({ stopped }) => stopped);
    return removed_sources.length > 0 ? succeed({ ...answer.data, removed_sources }) : answer;
  }

  override clear(by: Identity, input: unknown = {}) {
    const args = parseArguments("clear", input);
    const removed = args.ok && this.removed.get(args.data.source ?? "");
    return removed ? removed.clearStop(by, args.data) : super.clear(by, input);
  }
}

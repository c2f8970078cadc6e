import { ConditionVariable } from "../bridge/condition-variable.js";
import { computeDigest } from "../events/digest.js";
import type { Setup } from "../events/setup.js";
import type { Clock } from "../runner/clock.js";
import { FailureDetector } from "./failure-detector.js";
import type { Claim, Lease, SharedTable } from "./shared-tables.js";
import { SourceAssignment, type SourceAssignmentOptions } from "./source-assignment.js";

const HEARTBEAT_MS = 200;
/** A source that is unowned for longer may be acquired above the quota. */
const GRACE_HEARTBEATS = 3;
/** More concurrent transfers could delay this node's renewals until its lease expires. */
const MAX_TRANSFERS = 24;
/** Fewer consecutive failures are normal during an election. */
const MAX_FAILED_RENEWALS = 5;

export interface OwnershipOptions extends SourceAssignmentOptions {
  setups: ReadonlyMap<string, Setup>;
  leases: SharedTable<Lease>;
  clock: Clock;
}

/**
 * Balances a cell's sources among nodes. Each heartbeat renews the lease, acquires unowned sources and releases idle
 * ones above the quota. Safety depends on the log's fencing, not on this.
 */
export class OwnershipManager {
  readonly assignments = new Map<string, SourceAssignment>();
  /** Set while this node cannot renew its lease, and so cannot acquire a source. */
  leaseError: string | undefined;

  private readonly cellDigest: string;
  private readonly detector: FailureDetector;
  private readonly condition: ConditionVariable;
  private heartbeatLoop: Promise<void> | undefined;
  private polling: Promise<void> | undefined;
  private phase: "serving" | "closing" | "closed" = "serving";

  constructor(private readonly options: OwnershipOptions) {
    for (const [source, setup] of options.setups)
      this.assignments.set(source, new SourceAssignment(source, setup, options));
    this.cellDigest = computeDigest(Object.fromEntries(options.setups));
    this.detector = new FailureDetector(options.node);
    this.condition = new ConditionVariable(options.clock);
  }

  /** Includes this node. */
  get liveNodeCount(): number {
    return 1 + this.detector.listUnexpiredPeers().filter(({ hasRenewed }) => hasRenewed).length;
  }

  /** Resolves once every source has a live owner, or after `timeoutMs`. */
  start(timeoutMs: number): Promise<void> {
    this.heartbeatLoop = this.runHeartbeatLoop();

    const hasOwner = (assignment: SourceAssignment) => assignment.ownedSource || this.hasLiveOwner(assignment);
    return this.condition.waitUntil(() => [...this.assignments.values()].every(hasOwner), timeoutMs);
  }

  getOwner({ claim }: SourceAssignment): string | undefined {
    return claim?.node && !this.detector.hasExpired(claim.node) ? claim.node : undefined;
  }

  /** Renews the lease until every source is released, to prevent a failover during shutdown. */
  async close(): Promise<void> {
    this.phase = "closing";
    await Promise.all(
      this.assignments.values().map(async (assignment) => {
        await assignment.transfer;
        await assignment.release();
      }),
    );

    this.phase = "closed";
    this.condition.notifyAll();
    await this.heartbeatLoop;
    // On failure the lease expires instead.
    await this.options.leases.remove(this.options.node).catch(() => {});
  }

  /** The next renewal does not wait for the poll, which is slow after many transfers. */
  private async runHeartbeatLoop(): Promise<void> {
    let failureCount = 0;

    while (this.phase !== "closed") {
      try {
        await this.options.leases.put(this.options.node, { cell_digest: this.cellDigest });
        failureCount = 0;
        this.leaseError = undefined;
        this.polling ??= this.pollTables().finally(() => {
          this.polling = undefined;
        });
      } catch (error) {
        if (++failureCount === MAX_FAILED_RENEWALS) {
          this.leaseError = `This node cannot renew its lease on JetStream: ${(error as Error).message}.`;
          this.options.onError(undefined, this.leaseError);
        }
      }
      await this.condition.waitUntil(() => this.phase === "closed", HEARTBEAT_MS);
    }
  }

  private async pollTables(): Promise<void> {
    const { leases, claims } = this.options;
    const reads = await Promise.allSettled([claims.refresh(), leases.refresh()]);
    if (reads.some(({ status }) => status === "rejected")) return;

    const claimants = [...this.assignments.values()].flatMap(({ claim }) => claim?.node ?? []);
    this.detector.observeLeases(leases, claimants);
    for (const assignment of this.assignments.values()) if (!assignment.transfer) this.reconcileClaim(assignment);
    this.startTransfers();
    this.condition.notifyAll();
  }

  private reconcileClaim(assignment: SourceAssignment): void {
    // A source with a corrupt log stays owned: a restart would append to it and could hide the loss.
    if (!assignment.isClaimedHere || assignment.ownedSource?.getTermination()?.cause === "ownership_lost")
      assignment.revokeOwnership();
    if (this.hasLiveOwner(assignment)) assignment.compareWithOwner(assignment.claim as Claim);

    assignment.unownedHeartbeats = this.getOwner(assignment) ? 0 : assignment.unownedHeartbeats + 1;
    assignment.retryHeartbeats--;
  }

  private startTransfers(): void {
    if (this.phase !== "serving") return;

    const assignments = [...this.assignments.values()];
    let slots = MAX_TRANSFERS - assignments.filter(({ transfer }) => transfer).length;

    for (const [assignment, action] of this.planTransfers(assignments)) {
      if (slots-- <= 0) return;
      void assignment[action]().then(() => this.startTransfers());
    }
  }

  private *planTransfers(assignments: SourceAssignment[]): Generator<[SourceAssignment, "acquire" | "release"]> {
    const peers = this.detector.listUnexpiredPeers();
    const sameCellPeers = peers.filter(({ cell_digest }) => cell_digest === this.cellDigest);
    const computeQuota = (peerCount: number) => Math.ceil(assignments.length / (peerCount + 1));

    const ownedCount = assignments.filter(({ countsAsOwned }) => countsAsOwned).length;
    let capacity = computeQuota(sameCellPeers.length) - ownedCount;

    const hasOtherCell = peers.length > sameCellPeers.length;
    for (const assignment of assignments.filter((candidate) => this.canAcquire(candidate, hasOtherCell))) {
      if (assignment.isClaimedHere || capacity-- > 0 || assignment.unownedHeartbeats > GRACE_HEARTBEATS)
        yield [assignment, "acquire"];
    }

    const surplus = ownedCount - computeQuota(sameCellPeers.filter(({ hasRenewed }) => hasRenewed).length);
    for (const assignment of assignments.filter(({ isIdle }) => isIdle).slice(0, Math.max(0, surplus)))
      yield [assignment, "release"];
  }

  private canAcquire(assignment: SourceAssignment, hasOtherCell: boolean): boolean {
    const { transfer, ownedSource, hasSetupMismatch, retryHeartbeats, claim } = assignment;
    if (transfer || ownedSource || hasSetupMismatch || retryHeartbeats > 0) return false;
    if (this.getOwner(assignment)) return assignment.isClaimedHere;

    // A peer with another cell has priority, since it may have the source's previous setup.
    const hadOtherSetup = claim !== undefined && claim.setup_digest !== assignment.setupDigest;
    return !(hadOtherSetup && hasOtherCell) || assignment.unownedHeartbeats > 2 * GRACE_HEARTBEATS;
  }

  private hasLiveOwner({ claim }: SourceAssignment): boolean {
    return this.detector.isAlive(claim?.node as string);
  }
}

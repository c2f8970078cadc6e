import type { SourceService } from "../bridge/source-service.js";
import type { TerminationReason } from "../bridge/termination.js";
import { computeDigest } from "../events/digest.js";
import type { Stop } from "../events/motion.js";
import type { Setup } from "../events/setup.js";
import { CorruptLogError } from "../log/log.js";
import type { StopReceipt } from "../protocol/replies.js";
import type { Claim, SharedTable } from "./shared-tables.js";

const RETRY_HEARTBEATS = { conflict: 1, unavailable: 3, corrupt: 40 };

/** A source's bridge, from acquisition to termination. */
export interface OwnedSource {
  service: SourceService;
  getTermination(): TerminationReason | undefined;
  /** True from an approval until the machine is at rest. */
  isMoving(): boolean;
  stop(stop: Stop): Promise<StopReceipt>;
  /** Terminates immediately, with no further append. */
  revokeOwnership(): void;
  /** Stops any motion and records a clean shutdown. */
  close(): Promise<void>;
}

export interface SourceAssignmentOptions {
  node: string;
  claims: SharedTable<Claim>;
  /** Starts a new epoch in the source's log. */
  startSource(source: string, setup: Setup): Promise<OwnedSource>;
  onInfo(source: string, message: string): void;
  onError(source: string | undefined, message: string): void;
}

/** This node's ownership state for one source. Transfers must not overlap. */
export class SourceAssignment {
  readonly setupDigest: string;
  ownedSource: OwnedSource | undefined;
  /** The acquisition or release in progress. Never rejects. */
  transfer: Promise<void> | undefined;
  /** Why this node cannot serve the source. */
  errorMessage: string | undefined;
  callsInFlight = 0;
  unownedHeartbeats = 0;
  retryHeartbeats = 0;
  /** Whether the last live owner seen had a different setup. */
  hasSetupMismatch = false;
  private isReleasing = false;

  constructor(
    readonly source: string,
    readonly setup: Setup,
    private readonly options: SourceAssignmentOptions,
  ) {
    this.setupDigest = computeDigest(setup);
  }

  get claim(): Claim | undefined {
    return this.options.claims.rows.get(this.source)?.value;
  }

  get isClaimedHere(): boolean {
    return this.claim?.node === this.options.node;
  }

  /** Anticipates the result of a transfer in progress. */
  get countsAsOwned(): boolean {
    return this.transfer ? !this.isReleasing : this.isClaimedHere;
  }

  /** Whether a release would interrupt nothing. */
  get isIdle(): boolean {
    if (!this.ownedSource || this.transfer || this.callsInFlight > 0) return false;
    return !this.ownedSource.getTermination() && !this.ownedSource.isMoving();
  }

  compareWithOwner({ setup_digest, setup }: Claim): void {
    this.hasSetupMismatch = setup_digest !== this.setupDigest;
    if (!this.hasSetupMismatch) {
      this.errorMessage = undefined;
      return;
    }

    const { envelope_digest, model_sha256 } = this.setup;
    const differences = [
      ...(setup && setup.envelope_digest !== envelope_digest ? ["envelope"] : []),
      ...(setup && setup.model_sha256 !== model_sha256 ? ["model"] : []),
    ];
    this.reportError(
      `This node's cell differs from the live owner's in the ${differences.join(" and ") || "settings"} of ` +
        `${this.source}, so it does not stand by for it. To roll the change out, stop every node that has the old ` +
        "cell, then start one with the new.",
    );
  }

  /** Rewrites even this node's own claim, since the cached one may be stale. */
  acquire(): Promise<void> {
    return this.startTransfer("acquire", async () => {
      if (!(await this.swapClaim(this.options.node))) {
        this.retryHeartbeats = RETRY_HEARTBEATS.conflict;
        return;
      }

      this.ownedSource = await this.options.startSource(this.source, this.setup);
      this.errorMessage = undefined;
      this.options.onInfo(this.source, "This node has taken the source over.");
    });
  }

  /** Shuts down cleanly first, so that the next owner latches no stop. */
  release(): Promise<void> {
    const { ownedSource } = this;
    this.ownedSource = undefined;

    return this.startTransfer("release", async () => {
      await ownedSource?.close();
      if (this.isClaimedHere && (await this.swapClaim(null))) {
        this.options.onInfo(this.source, "This node has released the source.");
      }
    });
  }

  revokeOwnership(): void {
    this.ownedSource?.revokeOwnership();
    this.ownedSource = undefined;
  }

  private swapClaim(node: string | null): Promise<boolean> {
    const { source, setup, setupDigest, options } = this;
    const revision = options.claims.rows.get(source)?.revision ?? 0;
    return options.claims.compareAndSwap(source, { node, setup_digest: setupDigest, setup }, revision);
  }

  private startTransfer(kind: "acquire" | "release", runTransfer: () => Promise<void>): Promise<void> {
    this.isReleasing = kind === "release";
    this.transfer = runTransfer()
      .catch((error: Error) => {
        this.retryHeartbeats = RETRY_HEARTBEATS[error instanceof CorruptLogError ? "corrupt" : "unavailable"];
        this.reportError(`Ownership of ${this.source} could not be transferred: ${error.message}`);
      })
      .finally(() => {
        this.transfer = undefined;
      });
    return this.transfer;
  }

  private reportError(message: string): void {
    if (message !== this.errorMessage) this.options.onError(this.source, message);
    this.errorMessage = message;
  }
}

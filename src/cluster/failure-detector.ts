import type { Lease, SharedTable } from "./shared-tables.js";

const EXPIRY_HEARTBEATS = 7;
const EVICTION_HEARTBEATS = 300;

interface Peer {
  revision: number;
  cell_digest: string | undefined;
  missedCount: number;
  hasRenewed: boolean;
}

/**
 * A peer's lease expires when it is unchanged over `EXPIRY_HEARTBEATS` renewals of this node's. No clocks are compared,
 * so neither a broker outage nor a local stall expires it.
 */
export class FailureDetector {
  private readonly peers = new Map<string, Peer>();

  constructor(private readonly node: string) {}

  /** Call at most once per renewal, with `leases` read after it. `claimants` may have no lease. */
  observeLeases(leases: Pick<SharedTable<Lease>, "rows" | "evict">, claimants: readonly string[]): void {
    for (const [node, { missedCount }] of this.peers) {
      if (missedCount < EVICTION_HEARTBEATS || claimants.includes(node)) continue;
      this.peers.delete(node);
      leases.evict(node);
    }

    for (const node of new Set([...leases.rows.keys(), ...claimants])) {
      if (node === this.node) continue;

      const row = leases.rows.get(node);
      const peer = this.peers.get(node);
      const revision = row?.revision ?? 0;

      if (peer?.revision === revision) peer.missedCount++;
      else {
        const hasLeft = row !== undefined && row.value === undefined;
        const missedCount = hasLeft ? EXPIRY_HEARTBEATS : 0;
        const cell_digest = row?.value?.cell_digest;
        this.peers.set(node, { revision, cell_digest, missedCount, hasRenewed: peer !== undefined });
      }
    }
  }

  hasExpired(node: string): boolean {
    return (this.peers.get(node)?.missedCount ?? 0) >= EXPIRY_HEARTBEATS;
  }

  /** A peer that has not been seen to renew is neither alive nor expired. */
  isAlive(node: string): boolean {
    return this.peers.get(node)?.hasRenewed === true && !this.hasExpired(node);
  }

  listUnexpiredPeers(): Peer[] {
    return [...this.peers.values()].filter(({ missedCount }) => missedCount < EXPIRY_HEARTBEATS);
  }
}

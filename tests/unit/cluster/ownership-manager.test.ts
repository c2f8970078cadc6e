import { describe, expect, it } from "vitest";
import { OwnershipManager } from "../../../src/cluster/ownership-manager.js";
import { Claim, Lease } from "../../../src/cluster/shared-tables.js";
import { computeDigest } from "../../../src/events/digest.js";
import type { Setup } from "../../../src/events/setup.js";
import { SimulatedClock } from "../../../src/fuzz/simulated-clock.js";
import { CorruptLogError } from "../../../src/log/log.js";
import { advanceClock, buildSetup, FakeBucket, FakeOwnedSource, trackPromise } from "../../support/cluster-fakes.js";

const ROLL_OUT = "To roll the change out, stop every node that has the old cell, then start one with the new.";
const buildOtherSetup = () => buildSetup({ envelope_digest: "e".repeat(64) });

function createCluster(...sources: string[]) {
  const clock = new SimulatedClock();
  const [leases, claims] = [new FakeBucket<Lease>(), new FakeBucket<Claim>()];
  const runHeartbeats = (count: number) => advanceClock(clock, count * 200);

  /** Starts a node and runs its first heartbeat. */
  const startNode = async (node: string, setupOverrides: Record<string, Setup> = {}, onStart?: () => unknown) => {
    const link = { down: false };
    const claimsLink = Object.create(link);
    const sourceOverrides: Partial<FakeOwnedSource> = {};
    const recorded = {
      ownedSources: [] as FakeOwnedSource[],
      infoMessages: [] as string[],
      errorMessages: [] as string[],
    };

    const ownership = new OwnershipManager({
      node,
      clock,
      leases: leases.createTable(link),
      claims: claims.createTable(claimsLink),
      setups: new Map(sources.map((source) => [source, setupOverrides[source] ?? buildSetup()])),
      startSource: async () => {
        await onStart?.();
        return recorded.ownedSources[
          recorded.ownedSources.push(Object.assign(new FakeOwnedSource(), sourceOverrides)) - 1
        ];
      },
      onInfo: (source, message) => recorded.infoMessages.push(`${source}: ${message}`),
      onError: (source, message) => recorded.errorMessages.push(`${source}: ${message}`),
    });
    const started = trackPromise(ownership.start(10_000));
    await runHeartbeats(0);

    const getAssignment = (source = "arm") => ownership.assignments.get(source);
    const listOwned = () => sources.filter((source) => getAssignment(source).ownedSource);
    return {
      ...recorded,
      ownership,
      link,
      claimsLink,
      sourceOverrides,
      started,
      getAssignment,
      listOwned,
      getOwner: () => ownership.getOwner(getAssignment()),
    };
  };
  return { leases, claims, runHeartbeats, startNode };
}

describe("a single node", () => {
  it("acquires every source at its first heartbeat, and writes its setup to its lease and claims", async () => {
    const { startNode, runHeartbeats, leases, claims } = createCluster("arm", "mill");
    const a = await startNode("a");

    expect(a.listOwned()).toEqual(["arm", "mill"]);
    expect(Lease.parse(leases.rows.get("a").value)).toEqual({
      cell_digest: computeDigest({ arm: buildSetup(), mill: buildSetup() }),
    });
    expect(Claim.parse(claims.rows.get("arm").value)).toEqual({
      node: "a",
      setup: buildSetup(),
      setup_digest: computeDigest(buildSetup()),
    });

    await runHeartbeats(20);
    expect([a.started.done, a.getOwner(), a.ownership.liveNodeCount, a.errorMessages]).toEqual([true, "a", 1, []]);
    expect(a.infoMessages).toEqual([
      "arm: This node has taken the source over.",
      "mill: This node has taken the source over.",
    ]);
  });

  it("finishes starting once every source is served, or at the timeout", async () => {
    const { startNode, runHeartbeats } = createCluster("arm", "mill");
    let starts = 0;
    const a = await startNode("a", {}, () => starts++ > 0 && new Promise(() => {}));

    await runHeartbeats(49);
    expect([a.started.done, starts]).toEqual([false, 2]);
    await runHeartbeats(1);
    expect(a.started.done).toBe(true);
  });

  it("acquires at most 24 sources concurrently", async () => {
    const { startNode, runHeartbeats } = createCluster(...Array.from({ length: 60 }, (_, index) => `s${index}`));
    const log = Promise.withResolvers<void>();
    let starts = 0;
    const a = await startNode("a", {}, () => ++starts && log.promise);

    await runHeartbeats(3);
    expect(starts).toBe(24);
    log.resolve();
    await runHeartbeats(0);
    expect([starts, a.listOwned().length]).toEqual([60, 60]);
  });

  it("keeps its sources through an outage of the broker", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const a = await startNode("a");

    a.link.down = true;
    await runHeartbeats(40);
    a.link.down = false;
    await runHeartbeats(4);

    expect(a.ownedSources.map(({ termination }) => termination)).toEqual([undefined]);
  });

  it("reports once that it cannot renew its lease, until a renewal succeeds", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const a = await startNode("a");

    a.link.down = true;
    await runHeartbeats(4);
    expect(a.ownership.leaseError).toBeUndefined();
    await runHeartbeats(20);
    expect(a.ownership.leaseError).toContain("cannot renew its lease on JetStream: the broker is unreachable");
    expect(a.errorMessages).toHaveLength(1);

    a.link.down = false;
    await runHeartbeats(1);
    expect(a.ownership.leaseError).toBeUndefined();
  });

  it.each([
    [new Error("the log is unreachable."), 3],
    [new CorruptLogError("arm", 3, "it is missing"), 40],
  ])("logs a start failure (%s) once, and retries after %i heartbeats", async (error, retryHeartbeats) => {
    const { startNode, runHeartbeats } = createCluster("arm");
    let starts = 0;
    const a = await startNode("a", {}, () => ++starts <= 2 && Promise.reject(error));

    await runHeartbeats(retryHeartbeats - 1);
    expect([starts, a.getAssignment().errorMessage]).toEqual([
      1,
      `Ownership of arm could not be transferred: ${error.message}`,
    ]);
    await runHeartbeats(1);
    expect(starts).toBe(2);

    await runHeartbeats(retryHeartbeats);
    expect([a.listOwned(), a.getAssignment().errorMessage, a.errorMessages.length]).toEqual([["arm"], undefined, 1]);
  });

  it("restarts a source after ownership_lost if it still has the claim, but never after corrupt_log", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const a = await startNode("a");

    a.ownedSources[0].revokeOwnership();
    await runHeartbeats(1);
    a.ownedSources[1].termination = { cause: "corrupt_log", message: "Broken." };
    await runHeartbeats(100);

    expect(a.ownedSources).toHaveLength(2);
    expect(a.getAssignment().ownedSource).toBe(a.ownedSources[1]);
  });
});

describe("a standby node", () => {
  it("finishes starting once the owner renews, and acquires nothing from a live owner", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const a = await startNode("a");
    const b = await startNode("b");
    expect([b.started.done, b.ownership.liveNodeCount, b.getOwner()]).toEqual([false, 1, "a"]);

    await runHeartbeats(1);
    expect([b.started.done, b.ownership.liveNodeCount]).toEqual([true, 2]);

    await runHeartbeats(50);
    expect([a.listOwned(), b.ownedSources, b.errorMessages]).toEqual([["arm"], [], []]);
  });

  it("acquires the source after seven missed renewals, and the previous owner then terminates", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const [a, b] = [await startNode("a"), await startNode("b")];
    await runHeartbeats(2);

    a.link.down = true;
    await runHeartbeats(6);
    expect(b.listOwned()).toEqual([]);
    await runHeartbeats(1);
    expect([b.listOwned(), b.ownership.liveNodeCount]).toEqual([["arm"], 1]);

    a.link.down = false;
    await runHeartbeats(1);
    expect([a.listOwned(), a.getOwner(), a.ownedSources[0].termination.cause]).toEqual([[], "b", "ownership_lost"]);
  });

  it("does not expire the owner's lease during a shared outage", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const [a, b] = [await startNode("a"), await startNode("b")];

    a.link.down = b.link.down = true;
    await runHeartbeats(100);
    b.link.down = false;
    await runHeartbeats(5);
    a.link.down = false;
    await runHeartbeats(20);

    expect([a.listOwned(), b.ownedSources]).toEqual([["arm"], []]);
  });

  it("acquires nothing from an owner that is slow to read the claims", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const [a, b] = [await startNode("a"), await startNode("b")];

    a.claimsLink.slow = Promise.withResolvers<void>().promise;
    await runHeartbeats(20);

    expect([a.listOwned(), b.ownedSources]).toEqual([["arm"], []]);
  });

  it("applies the same expiry to a claimant whose lease was removed", async () => {
    const { startNode, runHeartbeats, claims } = createCluster("arm");
    claims.write("arm", { node: "gone", setup_digest: computeDigest(buildSetup()) });
    const b = await startNode("b");

    await runHeartbeats(6);
    expect(b.listOwned()).toEqual([]);
    await runHeartbeats(1);
    expect(b.listOwned()).toEqual(["arm"]);
  });

  it("starts nothing if another node's claim is written first", async () => {
    const { startNode, claims } = createCluster("arm");
    const [a, b] = await Promise.all([startNode("a"), startNode("b")]);

    expect([a.ownedSources.length, b.ownedSources.length, claims.rows.get("arm").value.node]).toEqual([1, 0, "a"]);
  });
});

describe("rebalancing", () => {
  it("releases exactly a new node's quota, with clean shutdowns", async () => {
    const { startNode, runHeartbeats } = createCluster("arm", "s2", "s3", "s4", "s5");
    const [a, b] = [await startNode("a"), await startNode("b")];

    await runHeartbeats(1);
    expect(a.listOwned()).toHaveLength(5);
    await runHeartbeats(20);

    expect([a.listOwned(), b.listOwned()]).toEqual([
      ["s3", "s4", "s5"],
      ["arm", "s2"],
    ]);
    expect(a.ownedSources.map(({ termination }) => termination?.cause)).toEqual([
      "closed",
      "closed",
      undefined,
      undefined,
      undefined,
    ]);
    expect(a.infoMessages.at(-1)).toBe("s2: This node has released the source.");
  });

  it("releases no source that is moving, has a call in flight or has a corrupt log", async () => {
    const { startNode, runHeartbeats } = createCluster("arm", "busy", "corrupt", "idle");
    const a = await startNode("a");
    a.ownedSources[0].moving = true;
    a.getAssignment("busy").callsInFlight = 1;
    a.ownedSources[2].termination = { cause: "corrupt_log", message: "Broken." };

    const b = await startNode("b");
    await runHeartbeats(10);
    expect(b.listOwned()).toEqual(["idle"]);

    a.ownedSources[0].moving = false;
    await runHeartbeats(2);
    expect(b.listOwned()).toEqual(["arm", "idle"]);
  });

  it("runs one transfer per source at a time, even when acquisitions finish together above the quota", async () => {
    for (let lag = 0; lag < 8; lag++) {
      const { startNode, runHeartbeats } = createCluster("arm", "mill");
      const [arm, mill] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
      const starts = [arm.promise, mill.promise];
      const a = await startNode("a", {}, () => starts.shift());
      await startNode("b");
      await runHeartbeats(2);

      // The source that is handed over is slow to close, and must not be started again meanwhile.
      a.sourceOverrides.closing = new Promise(() => {});
      a.getAssignment("mill").callsInFlight = 1;
      mill.resolve();
      for (let tick = 0; tick < lag; tick++) await Promise.resolve();
      arm.resolve();
      await runHeartbeats(10);

      expect([a.ownedSources.length, a.listOwned()]).toEqual([2, ["mill"]]);
    }
  });

  it("counts a source that is still closing as released", async () => {
    const { startNode, runHeartbeats } = createCluster("arm", "mill");
    const a = await startNode("a");
    a.ownedSources[0].closing = new Promise(() => {});

    const b = await startNode("b");
    await runHeartbeats(20);

    expect([a.listOwned(), b.listOwned()]).toEqual([["mill"], []]);
  });

  it("reserves a peer's quota for three heartbeats, then acquires what is still unowned", async () => {
    const { startNode, runHeartbeats, leases } = createCluster("arm", "mill");
    leases.write("idle", { cell_digest: computeDigest({ arm: buildSetup(), mill: buildSetup() }) });
    const a = await startNode("a");

    await runHeartbeats(2);
    expect(a.listOwned()).toEqual(["arm"]);
    await runHeartbeats(1);
    expect(a.listOwned()).toEqual(["arm", "mill"]);
  });

  it("does not reacquire a released source that it had acquired above its quota", async () => {
    const { startNode, runHeartbeats, leases } = createCluster("arm", "mill");
    leases.write("idle", { cell_digest: computeDigest({ arm: buildSetup(), mill: buildSetup() }) });
    const a = await startNode("a");
    await runHeartbeats(10);
    a.ownedSources[0].moving = true;

    const b = await startNode("b");
    await runHeartbeats(2);
    b.link.down = true;
    await runHeartbeats(2);
    b.link.down = false;
    await runHeartbeats(10);

    expect([a.ownedSources.length, b.listOwned()]).toEqual([2, ["mill"]]);
  });

  it("releases nothing to a node with another cell", async () => {
    const { startNode, runHeartbeats } = createCluster("arm", "s2", "s3", "s4");
    const a = await startNode("a");
    await startNode("b", { arm: buildOtherSetup() });

    await runHeartbeats(20);

    expect(a.ownedSources.filter(({ termination }) => !termination)).toHaveLength(4);
    expect(a.ownedSources).toHaveLength(4);
  });
});

describe("a closing node", () => {
  it("renews its lease until its sources are closed, and they then fail over immediately", async () => {
    const { startNode, runHeartbeats, leases } = createCluster("arm", "mill");
    const a = await startNode("a");
    const hold = Promise.withResolvers<void>();
    a.ownedSources[0].closing = hold.promise;
    a.ownedSources[1].moving = true;
    const b = await startNode("b");

    const closed = trackPromise(a.ownership.close());
    await runHeartbeats(20);
    expect([closed.done, b.listOwned(), a.ownedSources.length]).toEqual([false, ["mill"], 2]);

    hold.resolve();
    await runHeartbeats(1);
    expect([closed.done, b.listOwned(), b.ownership.liveNodeCount]).toEqual([true, ["arm", "mill"], 1]);

    await runHeartbeats(10);
    expect(leases.rows.get("a").value).toBeUndefined();
  });

  it("closes a source that it was still acquiring", async () => {
    const { startNode, runHeartbeats, claims } = createCluster("arm");
    const start = Promise.withResolvers<void>();
    const a = await startNode("a", {}, () => start.promise);

    void a.ownership.close();
    await runHeartbeats(1);
    start.resolve();
    await runHeartbeats(1);

    expect([a.ownedSources[0].termination.cause, claims.rows.get("arm").value.node]).toEqual(["closed", null]);
  });

  it("does not rewrite its removed lease if a renewal was in flight", async () => {
    const { startNode, runHeartbeats, leases } = createCluster("arm");
    const slow = Promise.withResolvers<void>();
    const a = await startNode("a");
    a.link.slow = slow.promise;
    await runHeartbeats(1);
    a.link.slow = undefined;

    void a.ownership.close();
    await runHeartbeats(1);
    slow.resolve();
    await runHeartbeats(10);

    expect(leases.rows.get("a").value).toBeUndefined();
  });

  it("does not modify another node's claim, and closes even without a broker", async () => {
    const { startNode, claims } = createCluster("arm");
    const [a, b] = [await startNode("a"), await startNode("b")];

    await b.ownership.close();
    expect([claims.rows.get("arm").value.node, b.infoMessages, b.errorMessages]).toEqual(["a", [], []]);

    a.link.down = true;
    await a.ownership.close();
    expect([a.ownedSources[0].termination.cause, a.infoMessages.length]).toEqual(["closed", 1]);
  });

  it("does not release a claim that another node has overwritten", async () => {
    const { startNode, claims } = createCluster("arm");
    const a = await startNode("a");
    claims.write("arm", { node: "b", setup_digest: computeDigest(buildSetup()) });

    await a.ownership.close();

    expect([claims.rows.get("arm").value.node, a.infoMessages.length]).toEqual(["b", 1]);
  });
});

describe("a node whose cell differs", () => {
  it.each([
    ["envelope", { envelope_digest: "e".repeat(64) }],
    ["model", { model_sha256: "b".repeat(64) }],
    ["envelope and model", { envelope_digest: "e".repeat(64), model_sha256: "b".repeat(64) }],
    ["settings", { org: "other" }],
  ])("in the %s logs that once, and is no standby for that source", async (part, changes) => {
    const { startNode, runHeartbeats } = createCluster("arm", "mill");
    const [a, b] = [await startNode("a"), await startNode("b", { arm: buildSetup(changes) })];
    await runHeartbeats(3);

    a.link.down = true;
    await runHeartbeats(100);

    expect(b.listOwned()).toEqual(["mill"]);
    expect(b.errorMessages).toEqual([
      `arm: This node's cell differs from the live owner's in the ${part} of arm, so it does not stand by for it. ${ROLL_OUT}`,
    ]);
  });

  it("treats a claim with an unreadable setup as a mismatch", async () => {
    const { startNode, runHeartbeats, claims, leases } = createCluster("arm");
    claims.write("arm", Claim.parse({ node: "newer", setup_digest: "f".repeat(64), setup: { novel: true } }));
    const b = await startNode("b");

    leases.write("newer", { cell_digest: "f".repeat(64) });
    await runHeartbeats(1);

    expect(b.getAssignment().errorMessage).toContain("in the settings of arm");
  });

  it("is a standby again once it sees an owner with an equal setup", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const [a, b] = [await startNode("a"), await startNode("b", { arm: buildOtherSetup() })];
    await runHeartbeats(2);
    await a.ownership.close();

    const c = await startNode("c", { arm: buildOtherSetup() });
    expect(c.listOwned()).toEqual(["arm"]);
    await runHeartbeats(2);
    expect([b.getAssignment().hasSetupMismatch, b.getAssignment().errorMessage]).toEqual([false, undefined]);

    c.link.down = true;
    await runHeartbeats(8);
    expect(b.listOwned()).toEqual(["arm"]);
  });

  it("acquires a source whose owner failed before this node started", async () => {
    const { startNode, runHeartbeats } = createCluster("arm");
    const a = await startNode("a");
    a.link.down = true;

    const b = await startNode("b", { arm: buildOtherSetup() });
    await runHeartbeats(7);

    expect([b.listOwned(), b.errorMessages]).toEqual([["arm"], []]);
  });

  it("gives a node with the previous cell priority for six heartbeats", async () => {
    const { startNode, runHeartbeats, leases, claims } = createCluster("arm", "new");
    claims.write("arm", { node: null, setup_digest: computeDigest(buildSetup()) });
    leases.write("old", { cell_digest: "c".repeat(64) });
    const b = await startNode("b", { arm: buildOtherSetup() });
    expect(b.listOwned()).toEqual(["new"]);

    leases.write("old", { cell_digest: "c".repeat(64) });
    await runHeartbeats(5);
    expect(b.listOwned()).toEqual(["new"]);
    await runHeartbeats(1);
    expect(b.listOwned()).toEqual(["arm", "new"]);
  });
});

it("does not expire an owner while leases cannot be read, even if this node's renewals succeed", async () => {
  const { startNode, runHeartbeats, leases } = createCluster("arm");
  await startNode("a");
  const createTable = leases.createTable.bind(leases);
  let isRefreshFailing = false;
  leases.createTable = (link) => {
    const table = createTable(link);
    return { ...table, refresh: () => (isRefreshFailing ? Promise.reject(new Error("no reply")) : table.refresh()) };
  };
  const b = await startNode("b");
  await runHeartbeats(2);

  isRefreshFailing = true;
  await runHeartbeats(20);
  expect([b.getOwner(), b.ownedSources]).toEqual(["a", []]);
});

import { expect, test } from "vitest";
import { FailureDetector } from "../../../src/cluster/failure-detector.js";

test("a long-expired peer is evicted with its lease, unless a claim names it", () => {
  const lease = { value: { cell_digest: "a" }, revision: 1 };
  const rows = new Map(["gone", "claimant"].map((node) => [node, lease]));
  const detector = new FailureDetector("here");
  const runHeartbeats = (count: number) => {
    for (let index = 0; index < count; index++)
      detector.observeLeases({ rows, evict: (node) => rows.delete(node) }, ["claimant"]);
    return [...rows.keys()].filter((node) => detector.hasExpired(node));
  };

  expect(runHeartbeats(301)).toEqual(["gone", "claimant"]);
  expect([runHeartbeats(1), rows.size, detector.listUnexpiredPeers()]).toEqual([["claimant"], 1, []]);
});

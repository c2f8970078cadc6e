import { expect, it } from "vitest";
import { LIFETIME_S } from "../../../src/identity/console-credentials.js";
import { BUCKET_TTL_MS, BUCKETS, findConfigViolation, STORE_CONFIGS } from "../../../src/nats/store-configs.js";

it.each(STORE_CONFIGS)("refuses $name if it persists asynchronously or expires its messages early", (expected) => {
  const actual = { storage: "file", retention: "limits", max_age: 0, ...expected };

  expect(findConfigViolation(actual, expected)).toBeUndefined();
  expect(findConfigViolation({ ...actual, persist_mode: "async" }, expected)).toContain("before it is on disk");
  expect(findConfigViolation({ ...actual, max_age: 1e9 }, expected)).toBe("discards old messages");
});

it("keeps a link or session for its whole lifetime", () => {
  expect(BUCKET_TTL_MS[BUCKETS.sessions]).toBeGreaterThanOrEqual(Math.max(...Object.values(LIFETIME_S)) * 1000);
});

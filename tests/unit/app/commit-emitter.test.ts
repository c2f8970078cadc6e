import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { CommitEmitter } from "../../../src/app/commit-emitter.js";
import type { Event } from "../../../src/events/events.js";

test("a subscriber that throws or rejects is reported, and later subscribers still get the commit", async () => {
  const errors: unknown[] = [];
  const received: unknown[] = [];
  const { emit, subscribe } = new CommitEmitter((detail, message) => errors.push([detail, message.split("\n")[0]]));
  subscribe(() => {
    throw new Error("thrown");
  });
  subscribe(() => Promise.reject(new Error("rejected")));
  subscribe((events) => received.push(...events));

  const event = { source: "arm" } as Event;
  emit([event]);
  expect(received).toEqual([event]);
  await setImmediate();
  expect(errors).toEqual(
    ["thrown", "rejected"].map((text) => [{ source: "arm" }, `a subscriber failed: Error: ${text}`]),
  );
});

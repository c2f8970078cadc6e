import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { Outbox } from "../../../src/nats/outbox.js";

it("sends an iteration's messages together and in order, at once when flushed, and reports one that fails", async () => {
  const sent: string[] = [];
  const errors: string[] = [];
  const publish = (subject: string, body: Uint8Array) => {
    if (subject === "failing") throw new Error("closed connection");
    sent.push(`${subject} ${Buffer.from(body)}`);
  };
  const outbox = new Outbox({ publish }, (message) => errors.push(message));

  for (const subject of ["a", "failing", "b", "failing"]) outbox.send(subject, { n: 1 });
  await Promise.resolve();
  expect(sent).toEqual([]);
  outbox.flush();
  expect(sent).toEqual(['a {"n":1}', 'b {"n":1}']);
  expect(errors).toEqual(["Cannot publish to failing: closed connection."]);

  outbox.send("c", 2);
  await setImmediate();
  expect(sent.slice(2)).toEqual(["c 2"]);

  expect(outbox.sendImmediately("large", "x".repeat(48 * 2 ** 20))).toBe(false);
  expect(errors[1]).toBe("Cannot publish to large: the message has 50331650 bytes; expected at most 50331648.");
});

import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { AdmissionQueue } from "../../../src/api/admission-queue.js";
import { AGENT, ANA } from "../../support/bridge-harness.js";

test("a person is admitted at once, and agents in turns, one in each iteration of the event loop", async () => {
  const queue = new AdmissionQueue();
  const other = { ...AGENT, id: "agent:other" };
  const admitted: string[] = [];
  for (const by of [AGENT, AGENT, AGENT, other, ANA]) void queue.awaitTurn(by).then(() => admitted.push(by.id));

  const iterations: string[][] = [];
  while (iterations.length < 5) iterations.push(await setImmediate().then(() => admitted.splice(0)));
  expect(iterations).toEqual([[ANA.id, AGENT.id], [other.id], [AGENT.id], [AGENT.id], []]);
});

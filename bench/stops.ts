import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { computeMedian, computePercentile, formatNumber, measureMs, reportMetric } from "./measure.js";
import type { RoundTrip } from "./moves.js";
import { assertIncludes, type ServerProcess } from "./server-process.js";

const WARM_UP_STOPS = 30;

export interface StopTrial {
  name: string;
  clients: number;
  stops: number;
  /** The arguments that each client proposes repeatedly. */
  flood: object;
  /** Runs before each stop. */
  prepare?(): Promise<void>;
}

/** Times stops of the source `arm`, from the HTTP request until the runner's acknowledgement reaches the server. */
export async function measureStops(
  server: ServerProcess,
  { name, clients, stops, flood, prepare }: StopTrial,
): Promise<void> {
  const person = await server.createToken("person:stopper");
  const agents = await Promise.all(
    Array.from({ length: clients }, (_, index) => server.createToken(`agent:n${index}`)),
  );

  let isFlooding = true;
  let previewCount = 0;
  const floods = agents.map(async (token) => {
    while (isFlooding) {
      const reply = await server.callTool(token, "physical_propose_action", flood);
      if (reply.includes('"previewed"')) previewCount++;
    }
  });

  const [holds, replies]: [number[], number[]] = [[], []];
  for (let index = 0; index < WARM_UP_STOPS + stops; index++) {
    await prepare?.();
    // Each stop falls at another moment of a preview.
    for (const before = previewCount; previewCount === before;) await sleep(1);
    await sleep(index % 7);

    const stop = async () =>
      assertIncludes(await server.requestText(person, "stop", { source: "arm" }), '"held":true,"recorded":true');
    const [held, sentNs] = [once(server.lines, "line"), process.hrtime.bigint()];
    replies.push(await measureMs(stop));
    holds.push(Number(BigInt((await held)[0]) - sentNs) / 1e6);
    await server.requestText(person, "clear-stop", { source: "arm" });
  }
  isFlooding = false;
  await Promise.all(floods);

  for (const times of [holds, replies]) times.splice(0, WARM_UP_STOPS);
  const reply = `${formatNumber(computeMedian(replies))} ms, p99 ${formatNumber(computePercentile(replies, 99))} ms`;
  const detail = `median ${formatNumber(computeMedian(holds))} ms of ${stops} stops; until the reply "at rest and recorded", ${reply}`;
  reportMetric(name, computePercentile(holds, 99), { unit: " ms", atMost: 10, detail });
}

export function buildPreviewArgs(roundTrip: RoundTrip, source = "arm"): object {
  return roundTrip.buildArgs(0, { source, preview_only: true });
}

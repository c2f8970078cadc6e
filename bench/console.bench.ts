/** The console in real Chromium, over a cell of 100 sources whose log holds a million events. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { OperatorClient } from "../src/client/operator-client.js";
import { launchChromium } from "./chromium.js";
import { createTempDirectory } from "./files.js";
import { writeLongLog } from "./long-log.js";
import { computeMedian, computePercentile, formatNumber, measureMs, reportMetric } from "./measure.js";
import { ServerProcess } from "./server-process.js";

const SOURCES = Array.from({ length: 100 }, (_, index) => `arm${index}`);
const EVENT_COUNT = 1_000_000;
const ARRIVAL_COUNT = 20;
const MOVE = { command: "set_position_target", target: "joint_1", value: 0.5, unit: "rad" };

const envelope = {
  envelope_version: 0,
  allowed_commands: [MOVE.command],
  targets: { joint_1: { pos_min: -1, pos_max: 1, vel_max: 1, force_max: 5 } },
  rate: { max_commands_per_s: 1000 },
  episode: { max_sim_time_s: 3600, max_steps: 360_000 },
};
const arm = { adapter: "builtin", model: "joint1", capability: "control", envelope };
const cell = join(createTempDirectory(), "cell.yaml");
writeFileSync(cell, JSON.stringify({ org: "bench", sources: Object.fromEntries(SOURCES.map((id) => [id, arm])) }));

const server = await ServerProcess.serveCell(cell, { data: await writeLongLog(cell, MOVE, EVENT_COUNT) });
const signIn = async (id: string) => new OperatorClient({ url: server.url, token: await server.createToken(id) });
const [approver, requester] = [await signIn("person:approver"), await signIn("person:requester")];

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 800, height: 900 } });
await page.goto((await approver.signInLink()).url);
await page.getByText("Nothing is waiting").waitFor();

await measureInbox();
await measureHistory();
await browser.close();
await measureSearch();
await server.close();

async function measureInbox(): Promise<void> {
  const earlier = SOURCES.slice(ARRIVAL_COUNT);
  for (const source of earlier) await requester.propose({ ...MOVE, source });
  await page
    .locator(".row")
    .nth(earlier.length - 1)
    .waitFor();

  const delays: number[] = [];
  for (const source of SOURCES.slice(0, ARRIVAL_COUNT)) {
    await page.evaluate(
      buildPaintScript(`document.querySelectorAll(".row").length > ${earlier.length + delays.length}`),
    );
    const requestedMs = Date.now();
    await requester.propose({ ...MOVE, source });
    delays.push((await page.evaluate<number>("painted")) - requestedMs);
  }

  const detail = `from the request, with its dry run, to the painted row; median ${formatNumber(computeMedian(delays))} ms of ${ARRIVAL_COUNT}`;
  reportMetric("A new proposal appears, at worst", computePercentile(delays, 100), {
    unit: " ms",
    atMost: 200,
    detail,
  });

  const reloadInbox = async () => {
    await page.reload();
    await page
      .locator(".row")
      .nth(SOURCES.length - 1)
      .waitFor();
  };
  reportMetric("The inbox loads with 100 proposals waiting", await measureMedianMs(reloadInbox), {
    unit: " ms",
    atMost: 1000,
  });
}

async function measureHistory(): Promise<void> {
  const openHistory = async () => {
    await page.evaluate(`${buildPaintScript('document.querySelector(".entry")')}; location.hash = "#/history"`);
    await page.evaluate("painted");
    await page.evaluate(
      `${buildPaintScript('!document.querySelector(".entry")')}; location.hash = "#/nowhere"; painted`,
    );
  };
  reportMetric("The history opens and closes in the page", await measureMedianMs(openHistory), {
    unit: " ms",
    atMost: 500,
  });

  const [old] = (await approver.history({ source: "arm50", before: Date.now() - 24 * 3600 * 1000, q: "verified" }))
    .entries;
  if (!old?.proposal_id) throw new Error("The log has no old move.");
  const { at, proposal_id } = old;

  const queries = {
    "The newest page of history": () => approver.history(),
    "The page at a moment in the past": () => approver.history({ before: at }),
    "One proposal, by its id": () => approver.history({ q: proposal_id }),
    "The trace of an old move": () => approver.trace(proposal_id),
  };
  for (const [name, runQuery] of Object.entries(queries))
    reportMetric(name, await measureMedianMs(runQuery), { unit: " ms", atMost: 500 });
}

/** The worst case: a query with no match, so that every event is read. Stops are sent meanwhile. */
async function measureSearch(): Promise<void> {
  let isSearching = true;
  const search = measureMs(async () => {
    let cursor: string | undefined;
    do cursor = (await approver.history({ q: "nowhere", cursor })).next ?? undefined;
    while (cursor);
    isSearching = false;
  });

  const stops: number[] = [];
  while (isSearching) {
    stops.push(await measureMs(() => approver.stop({ source: "arm0" })));
    await sleep(50);
  }

  reportMetric("A search of every event", (await search) / 1000, { unit: " s" });
  const detail = `median ${formatNumber(computeMedian(stops))} ms of ${stops.length}`;
  reportMetric("A stop during that search (p95)", computePercentile(stops, 95), { unit: " ms", atMost: 50, detail });
}

/** A script that sets `painted` to a promise of the time of the first frame after the condition has come true. */
function buildPaintScript(condition: string): string {
  return `void (window.painted = new Promise((resolve) => {
    const poll = () => (${condition} ? setTimeout(() => resolve(Date.now())) : requestAnimationFrame(poll));
    requestAnimationFrame(poll);
  }))`;
}

async function measureMedianMs(operation: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < 3; run++) times.push(await measureMs(operation));
  return computeMedian(times);
}

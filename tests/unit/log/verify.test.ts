import { beforeAll, describe, expect, it } from "vitest";
import { computeLinkHash, GENESIS } from "../../../src/log/chain.js";
import { MemoryLog } from "../../../src/log/memory-log.js";
import { verifyLog } from "../../../src/log/verify.js";
import { recordIncident } from "../../support/incident.js";

let incident: Awaited<ReturnType<typeof recordIncident>>;
let texts: string[];
/** A slice with several others on each side. */
let sliceSeq: number;

beforeAll(async () => {
  incident = await recordIncident();
  texts = incident.harness.getEvents().map((event) => JSON.stringify(event));
  sliceSeq = incident.harness.getEvents("slice_applied")[5].seq;
});

async function verifyEdited(edit: (text: string) => string) {
  let { hash } = GENESIS;
  const stored = texts.map((original, index) => {
    const text = index + 1 === sliceSeq ? edit(original) : original;
    hash = computeLinkHash(hash, text);
    return { seq: index + 1, hash, text };
  });

  const log = new MemoryLog();
  log.getBlob = (sha256) => incident.log.getBlob(sha256);
  await log.claimSourceNumber("arm");
  await log.append("arm", GENESIS, stored);
  return verifyLog(log);
}

describe("verify", () => {
  it("recomputes checkpoints that fall in the middle of a motion", async () => {
    const events = incident.harness.getEvents();
    const { harness } = await recordIncident({ checkpointInterval: 7 });

    expect(harness.getEvents("checkpointed").length).toBeGreaterThan(10);
    expect(await verifyLog(harness.log)).toMatchObject({ ok: true });
    expect(await verifyEdited((text) => text)).toMatchObject({ ok: true, events: events.length });
  });

  it.each([
    ["a number that is text", /"pos":\[[^\]]+/, '"pos":["1"', "not a valid event"],
    ["an infinite number", /"pos":\[[^\]]+/, '"pos":[1e999', "not a valid event"],
    ["a number that is not JSON", /"pos":\[[^\]]+/, '"pos":[01', "not JSON"],
    ["an unknown key", /"pos"/, '"pose"', "not a valid event"],
    ["a short hash", /"state_hash":"./, '"state_hash":"', "not a valid event"],
    ["another seq", /"seq":\d+/, '"seq":999', "header names event 999"],
    ["another source", /"arm"/, '"leg"', "header names event"],
    ["trailing text", /$/, "\n{}", "not JSON"],
  ])("finds %s in a slice, though the chain is valid", async (_, pattern, replacement, cause) => {
    const { sources } = await verifyEdited((text) => text.replace(pattern, replacement));
    expect(sources[0].fault).toEqual({ seq: sliceSeq, message: expect.stringContaining(cause) });
  });
});

import { expect, test } from "vitest";
import { checkEpisodeLimit, getLastEpisodeStep } from "../../../src/envelope/episode.js";
import { type Envelope, OBSERVE_ONLY } from "../../../src/events/envelope.js";

function buildEnvelope(max_sim_time_s: number, max_steps: number): Envelope {
  return { ...OBSERVE_ONLY, episode: { max_sim_time_s, max_steps } };
}

test("an episode ends at the earlier of its two limits, and an envelope with none allows no step", () => {
  const envelopes = [buildEnvelope(0.3, 100), buildEnvelope(60, 100), OBSERVE_ONLY];

  expect(envelopes.map((envelope) => getLastEpisodeStep(envelope, 0.1))).toEqual([3, 100, 0]);
  expect(checkEpisodeLimit(OBSERVE_ONLY, 0.1, 1)).toMatchObject({ code: "episode", limit: 0 });
});

test("the last step of the simulated time is allowed, and the next is not", () => {
  expect(checkEpisodeLimit(buildEnvelope(0.3, 100), 0.1, 3)).toBeUndefined();
  expect(checkEpisodeLimit(buildEnvelope(0.3, 100), 0.1, 4)).toEqual({
    code: "episode",
    message: "simulated time reaches 0.4 s, past the episode's 0.3 s (a person can reset the episode)",
    part: "episode",
    unit: "s",
    value: 0.4,
    limit: 0.3,
  });
});

test("the last of the counted steps is allowed, and the next is not", () => {
  expect(checkEpisodeLimit(buildEnvelope(10.1, 100), 0.1, 100)).toBeUndefined();
  expect(checkEpisodeLimit(buildEnvelope(10.1, 100), 0.1, 101)).toEqual({
    code: "max_steps",
    message: "the step count reaches 101, past the episode's 100 (a person can reset the episode)",
    part: "episode",
    unit: "1",
    value: 101,
    limit: 100,
  });
});

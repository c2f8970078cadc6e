import type { Envelope } from "../events/envelope.js";
import type { Refusal } from "../events/refusal.js";
import { roundToMillionth } from "../events/values.js";
import { simTimeToStep } from "../planning/timing.js";

/** The last step that a move may reach. An envelope with no episode allows none. */
export function getLastEpisodeStep({ episode }: Envelope, step_s: number): number {
  return episode ? Math.min(episode.max_steps, simTimeToStep(episode.max_sim_time_s, step_s)) : 0;
}

export function checkEpisodeLimit(envelope: Envelope, step_s: number, step: number): Refusal | undefined {
  if (step <= getLastEpisodeStep(envelope, step_s)) return undefined;

  const { max_steps, max_sim_time_s } = envelope.episode ?? { max_steps: 0, max_sim_time_s: 0 };
  const advice = "a person can reset the episode";
  if (step > simTimeToStep(max_sim_time_s, step_s)) {
    const value = roundToMillionth(step * step_s);
    const message = `simulated time reaches ${value} s, past the episode's ${max_sim_time_s} s (${advice})`;
    return { code: "episode", message, part: "episode", unit: "s", value, limit: max_sim_time_s };
  }
  const message = `the step count reaches ${step}, past the episode's ${max_steps} (${advice})`;
  return { code: "max_steps", message, part: "episode", unit: "1", value: step, limit: max_steps };
}

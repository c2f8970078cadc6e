import * as fc from "fast-check";
import { ACTION_MIXES, type Action, type Generated, setupChoice } from "./actions.js";

const ACTIONS_PER_RUN = 200;

const conditions = fc.record({
  sources: fc.constantFrom(1, 1, 2),
  terms: setupChoice,
  pace: fc.constantFrom(10, null, 10, 25, 4),
  latency_ms: fc.constantFrom(0, 0, 0, 1, 8),
  /** The runner ends with its bridge, which replaces it when it hangs. */
  embedded: fc.boolean(),
  /** Messages are serialized as JSON, as on a broker. */
  as_json: fc.constantFrom(false, false, false, false, true),
  checkpoint_every: fc.constantFrom(2000, 2000, 300, 60),
  /** The corruption of the log at the end of the run. */
  damage: fc.constantFrom(null, "log is altered", "log loses its tail"),
});
export type Conditions = Generated<typeof conditions>;

/** All random input of one run. Its keys and values are part of the output of `fuzz --json`. */
export interface Scenario {
  conditions: Conditions;
  actions: Action[];
}

const scenario = fc
  .constantFrom(...ACTION_MIXES)
  .chain((mix) => fc.tuple(fc.tuple(...Array.from({ length: ACTIONS_PER_RUN }, () => mix)), conditions))
  .map(([actions, conditions]): Scenario => ({ conditions, actions }));

export async function generateScenario(seed: number): Promise<Scenario> {
  return (await fc.sample(fc.noBias(scenario), { seed, numRuns: 1 }))[0] as Scenario;
}

export function describeConditions({ pace, latency_ms, embedded }: Conditions): string {
  const lifetime = embedded ? "ends with its bridge" : "outlives its bridge";
  const speed = pace === null ? "unpaced" : `at pace ${pace}`;
  return `The runner ${lifetime} and moves ${speed}. Messages and writes take ${latency_ms} ms.`;
}

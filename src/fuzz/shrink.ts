import type { Action } from "./actions.js";
import type { Conditions, Scenario } from "./scenario.js";

const SIMPLEST_CONDITIONS: Omit<Conditions, "terms"> = {
  sources: 1,
  pace: 10,
  latency_ms: 0,
  embedded: false,
  as_json: false,
  checkpoint_every: 2000,
  damage: null,
};
const ZEROABLE_KEYS = ["site", "door", "who", "which", "skip", "text", "changed"];

/** Yields simpler candidates that differ from `scenario` at action `index`. */
type Pass = (scenario: Scenario, index: number) => Iterable<Scenario>;

/** A simplification can make more actions removable, so removal is repeated. */
const PASSES: Pass[] = [
  simplifyConditions,
  ...[128, 64, 32, 16, 8, 4, 2, 1].map(createRemovalPass),
  simplifyConditions,
  ({ conditions, actions }, index) =>
    simplifyAction(actions[index]).map((action) => ({ conditions, actions: actions.with(index, action) })),
  ...[3, 2, 1, 1].map(createRemovalPass),
];

/** fast-check's array shrinker restarts after each success, which takes too many runs here. */
export async function shrinkScenario(scenario: Scenario, isFailing: (candidate: Scenario) => Promise<boolean>) {
  for (const advance of PASSES) {
    for (let index = 0; index < Math.max(1, scenario.actions.length); index++) {
      for (const candidate of advance(scenario, index)) {
        if (!(await isFailing(candidate))) continue;
        scenario = candidate;
        index--;
        break;
      }
    }
  }
  return scenario;
}

function createRemovalPass(addCount: number): Pass {
  return function* ({ conditions, actions }, index) {
    const isAligned = addCount <= 3 || index % addCount === 0;
    if (isAligned && index < actions.length) yield { conditions, actions: actions.toSpliced(index, addCount) };
  };
}

function* simplifyConditions({ conditions, actions }: Scenario, index: number): Generator<Scenario> {
  if (index > 0) return;

  for (const [key, value] of Object.entries(SIMPLEST_CONDITIONS)) {
    if (conditions[key as keyof Conditions] !== value) yield { conditions: { ...conditions, [key]: value }, actions };
  }
  for (const [key, value] of Object.entries(conditions.terms)) {
    if (value !== 0) yield { conditions: { ...conditions, terms: { ...conditions.terms, [key]: 0 } }, actions };
  }
}

function* simplifyAction(action: Action | undefined): Generator<Action> {
  if (!action) return;

  if (action.pause.ms !== 0 || action.pause.steps !== 1000) yield { ...action, pause: { ms: 0, steps: 1000 } };
  if ("cue" in action && action.cue) yield { ...action, cue: null };
  if ("twist" in action && action.twist !== "none") yield { ...action, twist: "none" };
  if ("aim" in action && action.aim.style !== "near") yield { ...action, aim: { ...action.aim, style: "near" } };

  for (const [key, value] of Object.entries(action)) {
    if (value && ZEROABLE_KEYS.includes(key)) yield { ...action, [key]: value === true ? false : 0 };
  }
}

import * as checkedGeoms from "../../adapters/mujoco/checked-geoms.js";
import * as urdfNumbers from "../../adapters/mujoco/urdf/numbers.js";
import * as prediction from "../../src/decisions/prediction.js";
import type { Simulator } from "../../src/device/device.js";
import * as arrival from "../../src/envelope/arrival.js";
import { ExemptionRules } from "../../src/envelope/exemptions.js";
import { clearanceLimit } from "../../src/envelope/limits/clearance.js";
import { objectSpeedLimit } from "../../src/envelope/limits/object-speed.js";
import * as margins from "../../src/envelope/margins.js";
import * as rest from "../../src/envelope/rest.js";
import { SceneTracker } from "../../src/envelope/scene-tracker.js";
import { isDriven } from "../../src/events/joints.js";
import { refuse } from "../../src/events/refusal.js";
import type { Finding } from "../../src/fuzz/verdicts/oracle/outcome.js";
import { ArcDeviation } from "../../src/geometry/arc-deviation.js";
import type { CollisionModel } from "../../src/geometry/collision-scene.js";
import { NO_BODY, type ProximityPair, ProximityTracker } from "../../src/geometry/proximity.js";
import { REST_SPEED } from "../../src/planning/timing.js";
import { patchFunction } from "./planted-bugs.js";

export interface PlantedVerdictBug {
  description: string;
  /** The kinds of finding that it can cause. */
  kinds: Finding["kind"][];
  /** The run of campaign 1 that finds it. The test starts there, and continues if the generator has changed. */
  runIndex: number;
  /** Returns a function that restores the original code. */
  install(): () => void;
}

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** Leaves out of one kind of limit each pair for which `isDropped` is true. */
function dropPairs(
  limit: "contact" | "clearance" | "zone",
  isDropped: (tracker: SceneTracker, pair: ProximityPair) => boolean,
) {
  return patchFunction(SceneTracker.prototype, "trackProximity", (trackProximity) => {
    return function (this: SceneTracker, limitM, listPairs, ceilingM) {
      const getLimit = ({ other }: ProximityPair) =>
        other === NO_BODY ? "zone" : limitM > 0 ? "clearance" : "contact";
      const listKeptPairs: typeof listPairs = (...args) =>
        listPairs(...args).filter((pair) => getLimit(pair) !== limit || !isDropped(this, pair));
      return trackProximity.call(this, limitM, listKeptPairs, ceilingM);
    };
  });
}

function combinePatches(...installers: PlantedVerdictBug["install"][]): PlantedVerdictBug["install"] {
  return () => {
    const restorers = installers.map((install) => install());
    return () => {
      for (const restore of restorers) restore();
    };
  };
}

const isSecondArm = (tracker: SceneTracker, { body, other }: ProximityPair) =>
  tracker.isMachine(body) && tracker.isMachine(other) && !tracker.exemptions.isSameArm(body, other);

export const PLANTED_VERDICT_BUGS: PlantedVerdictBug[] = [
  {
    description: "the engine's filters are trusted for fixed bodies",
    kinds: ["contact"],
    runIndex: 2,
    install: dropPairs("contact", ({ bodies }, { other }) => bodies[other].role === "fixed"),
  },
  {
    description: "the engine's filters are trusted for the links of one arm",
    kinds: ["contact"],
    runIndex: 132,
    install: dropPairs("contact", ({ exemptions }, { body, other }) => exemptions.isSameArm(body, other)),
  },
  {
    description: "the engine's filters are trusted for a second arm",
    kinds: ["contact"],
    runIndex: 2,
    install: dropPairs("contact", isSecondArm),
  },
  {
    description: "a second arm needs no clearance",
    kinds: ["clearance", "margin"],
    runIndex: 0,
    install: dropPairs("clearance", isSecondArm),
  },
  {
    description: "the model may exclude a link from an obstacle",
    kinds: ["contact"],
    runIndex: 2,
    install: dropPairs("contact", ({ scene }, { body, other }) =>
      scene.model.modelExclusions.some((pair) => pair.includes(body) && pair.includes(other)),
    ),
  },
  {
    description: "two arms on one base joint count as one",
    kinds: ["contact", "clearance", "margin"],
    runIndex: 220,
    install: patchFunction(ExemptionRules.prototype, "isSameArm", () => {
      return function (this: ExemptionRules, a, b) {
        const { bodies } = (this as unknown as { model: CollisionModel }).model;
        return bodies[a].link !== 0 && bodies[a].mechanism === bodies[b].mechanism;
      };
    }),
  },
  {
    description: "distances are measured only at the ends of steps",
    kinds: ["zone", "contact", "clearance", "margin"],
    runIndex: 0,
    install: patchFunction(ProximityTracker.prototype as unknown as Methods, "boundInterval", () => () => false),
  },
  {
    description: "the workspace is checked only at the ends of steps",
    kinds: ["workspace", "margin"],
    runIndex: 10,
    install: patchFunction(ArcDeviation.prototype, "computeDeviation", () => () => 0),
  },
  {
    description: "zones do not bind a loose object",
    kinds: ["zone", "margin"],
    runIndex: 14,
    install: dropPairs("zone", (tracker, { body }) => !tracker.isMachine(body)),
  },
  {
    description: "a loose object may move at any speed",
    kinds: ["object_speed", "margin"],
    runIndex: 16,
    install: patchFunction(objectSpeedLimit, "buildBounds", () => () => []),
  },
  {
    description: "a link with only visual shapes is not seen",
    kinds: ["contact", "zone", "clearance", "margin"],
    runIndex: 2,
    install: patchFunction(checkedGeoms, "findVisualOnlyBodies", () => () => []),
  },
  {
    description: "a mesh counts as the engine's reduced hull",
    kinds: ["contact", "zone", "clearance", "margin"],
    runIndex: 21,
    install: patchFunction(checkedGeoms, "readDiscardedGeometry", (read) => (spec) => {
      return { ...read(spec), hasReducedHulls: false };
    }),
  },
  {
    description: "the margin of a zone is 5% too large",
    kinds: ["margin"],
    runIndex: 0,
    install: patchFunction(margins, "computeMargins", (compute) => (...args) => {
      return compute(...args).map((each) => (each.code === "zone" ? { ...each, margin: 1.05 * each.margin } : each));
    }),
  },
  {
    description: "a clearance with nothing to measure has a margin",
    kinds: ["margin"],
    runIndex: 44,
    install: patchFunction(clearanceLimit, "hasMargin", () => () => true),
  },
  {
    description: "only driven joints must come to rest",
    kinds: ["rest"],
    runIndex: 2,
    install: combinePatches(
      patchFunction(rest, "mustComeToRest", () => isDriven),
      patchFunction(rest.RestDetector.prototype as unknown as Methods, "checkJoints", () => {
        return function (this: { joints: { maxSpeedChange: number; index: number }[]; simulator: Simulator }) {
          const drivenJoints = this.joints.filter(({ maxSpeedChange }) => maxSpeedChange === Infinity);
          return drivenJoints.every(({ index }) => Math.abs(this.simulator.readings.vel[index]) < REST_SPEED);
        };
      }),
    ),
  },
  {
    description: "a loose object need not come to rest",
    kinds: ["rest"],
    runIndex: 14,
    install: patchFunction(rest.RestDetector.prototype as unknown as Methods, "checkBodies", () => () => true),
  },
  {
    description: "the tool's orientation is not checked",
    kinds: ["orientation"],
    runIndex: 258,
    install: patchFunction(arrival, "checkArrival", (checkArrival) => (...args) => {
      const miss = checkArrival(...args);
      return miss?.message.includes("requested orientation") ? undefined : miss;
    }),
  },
  {
    description: "a URDF's quat_xyzw is ignored",
    kinds: ["contact", "zone", "clearance", "workspace", "margin", "arrival", "orientation"],
    runIndex: 17,
    install: patchFunction(urdfNumbers, "parseOrigin", (parseOrigin) => (...args) => {
      const origin = parseOrigin(...args);
      return "quat" in origin ? { pos: origin.pos, euler: [0, 0, 0] } : origin;
    }),
  },
  {
    description: "a verdict depends on the names of the bodies",
    kinds: ["metamorphic"],
    runIndex: 4,
    install: patchFunction(prediction, "evaluatePrediction", (evaluate) => (state, ...args) => {
      const hasDottedName = state.machine.description.scene?.bodies.some(({ id }) => id.includes("."));
      return hasDottedName ? refuse("contact", "A name has a dot.") : evaluate(state, ...args);
    }),
  },
];

import { ModelError } from "../../../src/device/model.js";
import { intersectRanges, type Range, sortRange } from "../ranges.js";
import { findChild, type XmlElement } from "../xml.js";
import { parseLimitRange, resolveLeader } from "./joints.js";
import { parseNumber } from "./numbers.js";

/** The limits of a driven joint that MJCF cannot represent. A missing one is infinite. */
export interface JointRating {
  range: Range;
  velocity: number;
  /** The smaller of the acceleration and deceleration limits. */
  acceleration: number;
  jerk: number;
}

const UNBOUNDED: Range = [-Infinity, Infinity];

/** Returns the tightest limits of `driven` and of the joints among `joints` that mimic it, in `driven`'s units. */
export function parseRating(driven: XmlElement, joints: XmlElement[], version: number): JointRating {
  const rating = { range: parseSoftRange(driven, version), velocity: Infinity, acceleration: Infinity, jerk: Infinity };

  for (const joint of joints) {
    const { leader, multiplier, offset } = resolveLeader(joint, joints);
    if (leader !== driven || multiplier === 0) continue;

    // Exporters write 0 for an unspecified limit.
    const parseLimit = (name: string) =>
      Math.abs(parseNumber(findChild(joint, "limit"), name, 0) / multiplier) || Infinity;
    const accelerations = ["acceleration", "deceleration", "drake:acceleration"].map(parseLimit);
    rating.velocity = Math.min(rating.velocity, parseLimit("velocity"));
    rating.acceleration = Math.min(rating.acceleration, ...accelerations);
    rating.jerk = Math.min(rating.jerk, parseLimit("jerk"));
    if (joint === driven) continue;

    // A mimic joint's limits often have the wrong sign for its multiplier. Those are ignored.
    const [range, mirroredRange] = [multiplier, -multiplier].map((divisor) => {
      const ends = parseSoftRange(joint, version).map((end) => (end - offset) / divisor);
      return intersectRanges(rating.range, sortRange(ends));
    }) as [Range, Range];
    if (getWidth(range) > 0 && getWidth(range) >= getWidth(mirroredRange)) rating.range = range;
  }
  return rating;
}

/** Returns the joint's own limits, narrowed by its `<safety_controller>`. */
function parseSoftRange(joint: XmlElement, version: number): Range {
  const isLimited = joint.attributes.type !== "continuous" || version >= 1.2;
  const hardRange = (isLimited && parseLimitRange(joint)) || UNBOUNDED;
  const safety = findChild(joint, "safety_controller");
  const lower = parseNumber(safety, "soft_lower_limit", -Infinity);
  const upper = parseNumber(safety, "soft_upper_limit", Infinity);
  if (lower === 0 && upper === 0) return hardRange;

  const range = intersectRanges(hardRange, [lower, upper]) as Range;
  if (getWidth(range) > 0) return range;
  throw new ModelError(
    `${safety?.location}: soft_lower_limit ${lower} and soft_upper_limit ${upper} of the joint ` +
      `${joint.attributes.name} leave nothing of its range, ${hardRange.join(" to ")}`,
  );
}

function getWidth([low, high]: Range): number {
  return high - low;
}

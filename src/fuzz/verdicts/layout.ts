import type { Anchor, ZoneChoices } from "./arbitraries.js";
import type { ZoneLimit } from "./oracle/inputs.js";
import { add, computeNorm, dot, normalize, scale, subtract, type Vector } from "./oracle/vector.js";
import { composeFrames, computeWorldFrame, type Frame, ORIGIN, type Part, toLocalFrame } from "./parts.js";

/** A sphere of this radius at each sample along a link contains the link. */
const LINK_RADIUS_M = 0.05;
const LINK_SAMPLES = [0, 0.2, 0.4, 0.6, 0.8, 1];

export const pickItem = <Item>(items: readonly Item[], index: number) => items[index % items.length] as Item;

/** Places things where the links can reach them, and clear of where the links start. */
export class Layout {
  private readonly homePoints: Vector[];

  constructor(private readonly links: Part[]) {
    this.homePoints = links.flatMap((link) => LINK_SAMPLES.map((fraction) => computeLinkPoint(link, fraction)));
  }

  /** A servo whose ratio in `pose` is not 0 is well away from home. */
  locateAnchor({ link, fraction, pose }: Anchor): Vector {
    let servoCount = 0;
    const positions = new Map<object, number>();
    return computeLinkPoint(pickItem(this.links, link), fraction, (servo) =>
      positions.getOrInsertComputed(servo, () => {
        const ratio = pickItem(pose, servoCount++);
        return servo.limit * (0.2 * Math.sign(ratio) + 0.45 * ratio);
      }),
    );
  }

  /** Returns true if the box of `halfSize` at `frame` is at least `gapM` from every link at home. */
  isClearOfHome(frame: Frame, halfSize: Vector, gapM = 0): boolean {
    return this.homePoints.every((position) => {
      const local = toLocalFrame(frame, { ...ORIGIN, position }).position;
      const outside = local.map((value, axis) => Math.max(0, Math.abs(value) - (halfSize[axis] as number)));
      return computeNorm(outside as Vector) > LINK_RADIUS_M + gapM;
    });
  }

  /** Returns undefined if a link would start inside the zone. */
  buildZone({ kind, anchor, halfSize: sizes, thinAxis, direction, gapsM }: ZoneChoices): ZoneLimit | undefined {
    const { homePoints } = this;
    const position = this.locateAnchor(anchor);
    const gapM = LINK_RADIUS_M + (gapsM[0] as number) / 2;

    switch (kind) {
      case "out box": {
        const halfSize = [0, 1, 2].map((axis) => pickItem(sizes, axis + thinAxis)) as Vector;
        return this.isClearOfHome({ ...ORIGIN, position }, halfSize) ? buildBoxZone(position, halfSize) : undefined;
      }
      case "out sphere": {
        const radius = 2 * sizes[0];
        const isClear = this.isClearOfHome({ ...ORIGIN, position }, [0, 0, 0], radius);
        return isClear ? { keep: "out", sphere: { center: position, radius } } : undefined;
      }
      case "in box":
        return {
          keep: "in",
          box: buildBoundingBox(
            homePoints,
            gapsM.map((each) => each + LINK_RADIUS_M),
          ),
        };
      case "in sphere": {
        const center = add(homePoints.at(-1) as Vector, scale(direction, 0.2));
        const radius = Math.max(...homePoints.map((point) => computeNorm(subtract(point, center)))) + gapM;
        return { keep: "in", sphere: { center, radius } };
      }
      default: {
        const normal = add(direction, [0, 1e-5, 0]);
        const outward = normalize(normal);
        const point = scale(outward, Math.max(...homePoints.map((each) => dot(each, outward))) + gapM);
        if (kind === "out plane") return { keep: "out", plane: { point, normal } };
        return { keep: "in", plane: { point, normal: scale(normal, -1) } };
      }
    }
  }
}

export function buildBoxZone(center: Vector, halfSize: Vector): ZoneLimit {
  return { keep: "out", box: { min: subtract(center, halfSize), max: add(center, halfSize) } };
}

/** `gapsM` are added below x, y and z, then above them. */
export function buildBoundingBox(points: Vector[], gapsM: number[]): { min: Vector; max: Vector } {
  const coordinates = [0, 1, 2].map((axis) => points.map((point) => point[axis] as number));
  return {
    min: coordinates.map((values, axis) => Math.min(...values) - pickItem(gapsM, axis)) as Vector,
    max: coordinates.map((values, axis) => Math.max(...values) + pickItem(gapsM, axis + 3)) as Vector,
  };
}

export function computeLinkPoint(link: Part, fraction: number, getPosition?: Parameters<typeof computeWorldFrame>[1]) {
  const position: Vector = [fraction * (link.lengthM ?? 0), 0, 0];
  return composeFrames(computeWorldFrame(link, getPosition), { ...ORIGIN, position }).position;
}

import { isMachineBody, matchesBodyName } from "../../events/bodies.js";
import type { Envelope, Zone } from "../../events/envelope.js";
import type { Body } from "../../events/scene.js";
import type { Vector } from "../../events/values.js";
import {
  type CollisionScene,
  type CollisionShape,
  type HalfSpace,
  POSE_SIZE,
  type Solid,
} from "../../geometry/collision-scene.js";

const TOLERANCE_M = 1e-6;
const AXES = [0, 1, 2] as const;

/** A sphere inside a body, in the body's frame. */
interface Sphere {
  body: number;
  center: Vector;
  radius: number;
}

/** `getMargin` is the signed distance from `point` to the forbidden region. */
interface Constraint {
  name: string;
  appliesTo(body: number): boolean;
  getMargin(point: Vector): number;
}

/**
 * Checks zones, clearance and contacts. It tests only the outermost corners of each solid, so it can miss an edge that
 * grazes a zone, but has no false positives.
 */
export class GeometryChecker {
  private readonly corners: Sphere[];
  private readonly constraints: Constraint[];
  private readonly point: Vector = [0, 0, 0];

  constructor(
    private readonly envelope: Envelope,
    private readonly bodies: readonly Body[],
    private readonly scene: CollisionScene,
  ) {
    const zones = Object.entries(envelope.zones ?? {}).map(([name, zone]) => this.buildZoneConstraint(name, zone));
    this.constraints = [...zones, ...scene.model.shapes.flatMap((shape) => this.buildClearances(shape))];
    this.corners = scene.model.shapes.flatMap((shape) => ("vertices" in shape ? getCorners(shape.body, shape) : []));
  }

  findViolation(): string | undefined {
    return this.findBadContact() ?? (this.constraints.length > 0 ? this.findIntrusion() : undefined);
  }

  private findIntrusion() {
    for (const corner of this.corners) {
      if (!this.isMoving(corner.body)) continue;

      const point = this.toWorldPoint(corner);
      for (const { name, appliesTo, getMargin } of this.constraints) {
        const margin = getMargin(point) - corner.radius;
        if (!(margin >= -TOLERANCE_M) && appliesTo(corner.body))
          return `${this.bodies[corner.body]?.id} was ${-margin} m past ${name}`;
      }
    }
    return undefined;
  }

  private findBadContact() {
    const { touching, forces } = this.scene;
    const force_max = this.envelope.contacts?.force_max ?? Infinity;

    for (const { count, first, second, value } of [touching, forces]) {
      for (let index = 0; index < count; index++) {
        const [a, b] = [first[index] as number, second[index] as number];
        if (!this.isMoving(a) && !this.isMoving(b)) continue;

        const force = value === forces.value ? (value[index] as number) : undefined;
        const isWrong = this.mayTouch(a, b) ? (force ?? 0) > force_max : force !== 0;
        if (isWrong) return `${this.bodies[a]?.id} pressed on ${this.bodies[b]?.id} with ${force ?? 0} N`;
      }
    }
    return undefined;
  }

  private isMoving(body: number): boolean {
    return body === this.scene.graspedBody || isMachineBody(this.bodies[body] as Body);
  }

  private matchesAny(body: number, names: readonly string[] = []): boolean {
    return names.some((name) => matchesBodyName(this.bodies[body] as Body, name));
  }

  private mayTouch(a: number, b: number): boolean {
    const pairs = [["gripper", "gripper"] as const, ...(this.envelope.contacts?.allowed ?? [])];
    const isPair = (one: string, other: string) => this.matchesAny(a, [one]) && this.matchesAny(b, [other]);
    return pairs.some(([first, second]) => isPair(first, second) || isPair(second, first));
  }

  private buildZoneConstraint(name: string, zone: Zone): Constraint {
    const side = zone.keep === "out" ? 1 : -1;
    const appliesTo = (body: number) => !this.matchesAny(body, zone.exempt);
    return {
      name: `the boundary of ${name}`,
      appliesTo,
      getMargin: (point) => side * computeZoneDistance(zone, point),
    };
  }

  /** Covers only fixed bodies: their half-spaces and the corners of their solids. */
  private buildClearances(shape: CollisionShape): Constraint[] {
    const { clearance } = this.envelope;
    const other = shape.body;
    if (!clearance || this.bodies[other]?.role !== "fixed" || this.matchesAny(other, clearance.exempt)) return [];

    const appliesTo = (body: number) => {
      const parent = this.bodies[body]?.parent ?? -1;
      const isMounted = parent === other || this.bodies[parent]?.parent === other;
      return !isMounted && !this.matchesAny(body, clearance.exempt) && !this.mayTouch(body, other);
    };
    const name = `the clearance around ${this.bodies[other]?.id}`;
    if (!("vertices" in shape))
      return [{ name, appliesTo, getMargin: (point) => computeHeight(shape, point) - clearance.min }];

    return getCorners(other, shape).map((corner) => {
      const center: Vector = [...this.toWorldPoint(corner)];
      return { name, appliesTo, getMargin: (point) => computeDistance(point, center) - corner.radius - clearance.min };
    });
  }

  private toWorldPoint({ body, center: [x, y, z] }: Sphere): Vector {
    const readPose = (index: number) => this.scene.poses[body * POSE_SIZE + index] as number;
    for (const axis of AXES) {
      const row = 3 + 3 * axis;
      this.point[axis] = readPose(axis) + readPose(row) * x + readPose(row + 1) * y + readPose(row + 2) * z;
    }
    return this.point;
  }
}

/** The support vertex in each of the 8 diagonal directions. */
function getCorners(body: number, { vertices, radius }: Solid): Sphere[] {
  const all = Array.from({ length: vertices.length / 3 }, (_, i) => [...vertices.subarray(3 * i, 3 * i + 3)] as Vector);

  const corners = [0, 1, 2, 3, 4, 5, 6, 7].map((corner) => {
    const projectVertex = (vertex: Vector) =>
      vertex.reduce((sum, part, axis) => sum + ((corner >> axis) & 1 ? part : -part), 0);
    return all.reduce((best, vertex) => (projectVertex(vertex) > projectVertex(best) ? vertex : best));
  });
  return [...new Set(corners)].map((center) => ({ body, center, radius }));
}

/** Negative inside the zone. */
function computeZoneDistance({ box, sphere, plane }: Zone, point: Vector): number {
  if (sphere) return computeDistance(point, sphere.center) - sphere.radius;
  if (!box) return -computeHeight(plane as HalfSpace, point);

  const computeExcess = (axis: 0 | 1 | 2) => Math.max(box.min[axis] - point[axis], point[axis] - box.max[axis]);
  const [x, y, z] = [computeExcess(0), computeExcess(1), computeExcess(2)];
  return Math.min(0, Math.max(x, y, z)) + computeNorm(Math.max(x, 0), Math.max(y, 0), Math.max(z, 0));
}

function computeHeight({ point: origin, normal }: HalfSpace, [x, y, z]: Vector): number {
  return (
    ((x - origin[0]) * normal[0] + (y - origin[1]) * normal[1] + (z - origin[2]) * normal[2]) / computeNorm(...normal)
  );
}

export function computeDistance(a: ArrayLike<number>, b: ArrayLike<number>, start = 0): number {
  const computeDelta = (axis: number) => (a[start + axis] as number) - (b[start + axis] as number);
  return computeNorm(computeDelta(0), computeDelta(1), computeDelta(2));
}

function computeNorm(x: number, y: number, z: number): number {
  return Math.sqrt(x * x + y * y + z * z);
}

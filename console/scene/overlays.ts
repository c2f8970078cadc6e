/** The ground grid, the envelope's regions and the tracked points' paths. */
import * as THREE from "three";
import { Line2 } from "three/addons/lines/Line2.js";
import { LineGeometry } from "three/addons/lines/LineGeometry.js";
import { LineMaterial } from "three/addons/lines/LineMaterial.js";
import type { Envelope, Zone } from "../../src/events/envelope.js";
import type { Track } from "../../src/protocol/queries.js";
import { getThemeColor } from "../styles/colors.js";

const UP = new THREE.Vector3(0, 0, 1);
const MAX_PATHS = 8;

export function buildGround(bounds: THREE.Sphere, height: number): THREE.Object3D {
  const cells = 2 * Math.ceil(Math.min(60, 16 * bounds.radius));
  const size = cells / 10;
  const color = getThemeColor("ground");
  const lines = new THREE.GridHelper(size, cells, color, color).rotateX(Math.PI / 2);
  const shadowMaterial = new THREE.ShadowMaterial({ opacity: 0.14, depthWrite: false });
  const shadow = new THREE.Mesh(new THREE.PlaneGeometry(size, size), shadowMaterial);
  shadow.receiveShadow = true;

  const ground = new THREE.Group().add(lines, shadow);
  ground.position.set(Math.round(10 * bounds.center.x) / 10, Math.round(10 * bounds.center.y) / 10, height - 0.001);
  return ground;
}

export function buildRegions({ workspace, zones = {} }: Envelope, bounds: THREE.Sphere): THREE.Object3D[] {
  const regions = Object.values(zones).map((zone) =>
    buildRegion(buildZoneGeometry(zone, bounds), `keep-${zone.keep}`, zone.keep === "out" ? 0.16 : 0.04),
  );
  if (!workspace) return regions;

  const getCorner = (end: 0 | 1) => [workspace.x[end], workspace.y[end], workspace.z[end]];
  return [...regions, buildRegion(buildBoxGeometry(getCorner(0), getCorner(1)), "workspace", 0)];
}

export function buildPaths({ points }: Track, kind: "predicted" | "real"): THREE.Object3D[] {
  const count = points.length < 2 ? 0 : Math.min(MAX_PATHS, (points[0]?.length ?? 0) / 3);
  const linewidth = kind === "real" ? 2 : 3;
  const material = new LineMaterial({ color: getThemeColor(kind), linewidth, depthTest: false, transparent: true });

  return Array.from({ length: count }, (_, point) => {
    const geometry = new LineGeometry().setPositions(points.flatMap((frame) => frame.slice(3 * point, 3 * point + 3)));
    const line = new Line2(geometry, material);
    line.renderOrder = kind === "real" ? 4 : 3;
    return line;
  });
}

function buildRegion(geometry: THREE.BufferGeometry, colorName: string, opacity: number): THREE.Object3D {
  const color = getThemeColor(colorName);
  const isRound = geometry instanceof THREE.SphereGeometry;
  const edges = new THREE.LineSegments(
    new THREE.EdgesGeometry(geometry),
    new THREE.LineBasicMaterial({ color, transparent: true, opacity: isRound ? 0.2 : opacity > 0 ? 0.8 : 0.5 }),
  );
  if (opacity === 0) return edges;

  const fill = new THREE.MeshBasicMaterial({
    color,
    transparent: true,
    opacity,
    depthWrite: false,
    side: THREE.DoubleSide,
    polygonOffset: true,
    polygonOffsetFactor: -1,
  });
  return edges.add(new THREE.Mesh(geometry, fill));
}

/** For a plane, builds the patch nearest to `bounds`. */
function buildZoneGeometry({ box, sphere, plane }: Zone, bounds: THREE.Sphere): THREE.BufferGeometry {
  if (box) return buildBoxGeometry(box.min, box.max);
  if (sphere) return new THREE.SphereGeometry(sphere.radius, 24, 16).rotateX(Math.PI / 2).translate(...sphere.center);

  const normal = new THREE.Vector3(...(plane?.normal ?? [])).normalize();
  const surface = new THREE.Plane().setFromNormalAndCoplanarPoint(normal, new THREE.Vector3(...(plane?.point ?? [])));
  const { x, y, z } = surface.projectPoint(bounds.center, new THREE.Vector3());
  return new THREE.PlaneGeometry(2 * bounds.radius, 2 * bounds.radius)
    .applyQuaternion(new THREE.Quaternion().setFromUnitVectors(UP, normal))
    .translate(x, y, z);
}

function buildBoxGeometry(min: number[], max: number[]): THREE.BufferGeometry {
  const box = new THREE.Box3(new THREE.Vector3(...min), new THREE.Vector3(...max));
  const { x, y, z } = box.getCenter(new THREE.Vector3());
  return new THREE.BoxGeometry(...box.getSize(new THREE.Vector3()).toArray()).translate(x, y, z);
}

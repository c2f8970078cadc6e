import * as THREE from "three";
import type { Geometry, Poses, Shape } from "../../src/protocol/visual-geometry.js";

const POSE_LENGTH = 7;
const GROUND_SIZE_M = 4;

/** The machine and its ghost share these geometries. */
export function buildShapeGeometries({ shapes, meshes }: Geometry): THREE.BufferGeometry[] {
  const meshGeometries = meshes.map(({ vertices, faces }) =>
    new THREE.BufferGeometry()
      .setAttribute("position", new THREE.BufferAttribute(new Float32Array(decodeBase64(vertices)), 3))
      .setIndex(new THREE.BufferAttribute(new Uint32Array(decodeBase64(faces)), 1)),
  );
  return shapes.map((shape) => meshGeometries[shape.mesh ?? -1] ?? buildPrimitiveGeometry(shape));
}

export class ModelInstance extends THREE.Group {
  readonly bodies: THREE.Group[];

  constructor(
    geometry: Geometry,
    shapeGeometries: THREE.BufferGeometry[],
    getMaterial: (shape: Shape) => THREE.Material | undefined,
  ) {
    super();
    this.bodies = geometry.bodies.map(() => new THREE.Group());
    this.add(...this.bodies);

    for (const [index, shape] of geometry.shapes.entries()) {
      const material = getMaterial(shape);
      if (!material) continue;

      const mesh = new THREE.Mesh(shapeGeometries[index], material);
      mesh.castShadow = !material.transparent;
      mesh.receiveShadow = !geometry.bodies[shape.body]?.moves;
      setPose(mesh, shape.pose, 0, 1);
      this.bodies[shape.body]?.add(mesh);
    }
  }

  /** Interpolates from the current poses to `poses` by `fraction`. */
  setPoses(poses: Poses, fraction = 1): void {
    for (const [index, body] of this.bodies.entries()) setPose(body, poses, POSE_LENGTH * index, fraction);
  }
}

/** Returns `undefined` for an invisible shape and for a horizontal plane, which the ground grid replaces. */
export function createMaterial({ kind, color: [red = 0, green = 0, blue = 0, opacity = 1], pose }: Shape) {
  const isLevel = Math.hypot(pose[4] ?? 0, pose[5] ?? 0) < 0.01;
  if (opacity === 0 || (kind === "plane" && isLevel)) return undefined;

  const effectiveOpacity = kind === "plane" ? 0.25 : opacity;
  return new THREE.MeshStandardMaterial({
    color: new THREE.Color().setRGB(red, green, blue, THREE.SRGBColorSpace),
    roughness: 0.55,
    flatShading: kind === "mesh",
    transparent: effectiveOpacity < 1,
    opacity: effectiveOpacity,
  });
}

function setPose({ position, quaternion }: THREE.Object3D, poses: number[], offset: number, fraction: number): void {
  const [w = 1, x = 0, y = 0, z = 0] = poses.slice(offset + 3, offset + POSE_LENGTH);
  position.lerp(new THREE.Vector3().fromArray(poses, offset), fraction);
  quaternion.slerp(new THREE.Quaternion(x, y, z, w).normalize(), fraction);
}

function buildPrimitiveGeometry({ kind, size: [x, y, z] }: Shape): THREE.BufferGeometry {
  switch (kind) {
    case "plane":
      return new THREE.PlaneGeometry(2 * x || GROUND_SIZE_M, 2 * y || GROUND_SIZE_M);
    case "box":
      return new THREE.BoxGeometry(2 * x, 2 * y, 2 * z);
    case "capsule":
      return new THREE.CapsuleGeometry(x, 2 * y, 8, 28).rotateX(Math.PI / 2);
    case "cylinder":
      return new THREE.CylinderGeometry(x, x, 2 * y, 36).rotateX(Math.PI / 2);
    case "ellipsoid":
      return new THREE.SphereGeometry(1, 28, 16).scale(x, y, z);
    default:
      return new THREE.SphereGeometry(x, 28, 16);
  }
}

function decodeBase64(base64: string): ArrayBuffer {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes.buffer;
}

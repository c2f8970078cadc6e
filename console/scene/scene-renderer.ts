import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import type { Geometry } from "../../src/protocol/visual-geometry.js";
import { getThemeColor } from "../styles/colors.js";
import { buildShapeGeometries, createMaterial, ModelInstance } from "./model-meshes.js";
import { buildGround, buildPaths, buildRegions } from "./overlays.js";
import { type SceneFrame, type SceneSetup, VIEWS, type View } from "./scene-state.js";

const FIELD_OF_VIEW_DEG = 32;
const SUN_DIRECTION = new THREE.Vector3(0.35, -0.2, 1).normalize();
const BOUNDS_SAMPLE_COUNT = 12;

/** Renders a model on demand. */
export class SceneRenderer {
  private readonly renderer: THREE.WebGLRenderer;
  private readonly scene = new THREE.Scene();
  private readonly camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW_DEG);
  private readonly sun = new THREE.DirectionalLight(0xffffff, 1.7);
  private readonly controls: OrbitControls;
  private readonly resizeObserver = new ResizeObserver(() => this.resize());

  private readonly machine: ModelInstance;
  private readonly ghost: ModelInstance;
  private readonly ghostMaterial = new THREE.MeshBasicMaterial({
    transparent: true,
    opacity: 0.22,
    depthWrite: false,
    polygonOffset: true,
    polygonOffsetFactor: 2,
    polygonOffsetUnits: 8,
  });
  private readonly marker = new THREE.Mesh(
    new THREE.SphereGeometry(1),
    new THREE.MeshBasicMaterial({ depthTest: false, transparent: true }),
  );
  private readonly overlays = new THREE.Group();

  private setup?: SceneSetup;
  private frame?: SceneFrame;
  private bounds?: THREE.Sphere;
  private transition = { startMs: 0, endMs: 0 };
  private animationFrameId?: number;

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly geometry: Geometry,
  ) {
    this.renderer = new THREE.WebGLRenderer({ canvas, alpha: true, antialias: true });
    this.renderer.setPixelRatio(Math.min(2, devicePixelRatio));
    this.renderer.shadowMap.enabled = true;

    const shapeGeometries = buildShapeGeometries(geometry);
    this.machine = new ModelInstance(geometry, shapeGeometries, createMaterial);
    this.ghost = new ModelInstance(geometry, shapeGeometries, (shape) =>
      geometry.bodies[shape.body]?.moves && createMaterial(shape) ? this.ghostMaterial : undefined,
    );
    this.marker.renderOrder = 5;
    this.scene.add(this.machine, this.ghost, this.marker, this.overlays, this.camera, ...this.createLights());

    this.camera.up.set(0, 0, 1);
    this.controls = this.createOrbitControls();
    this.resizeObserver.observe(canvas.parentElement as HTMLElement);
  }

  configure(setup: SceneSetup): void {
    this.setup = setup;
    this.overlays.clear();
    this.requestRender();
  }

  setFrame(frame: SceneFrame): void {
    const nowMs = performance.now();
    const hasMoved = this.frame?.poses.some((value, index) => value !== frame.poses[index]);
    this.transition = { startMs: nowMs, endMs: nowMs + (hasMoved ? (frame.transitionMs ?? 0) : 0) };
    this.frame = frame;
    this.requestRender();
  }

  setView(view: View): void {
    if (!this.bounds) return;

    const { center, radius } = this.bounds;
    const distance = radius / Math.sin(THREE.MathUtils.degToRad(FIELD_OF_VIEW_DEG / 2));
    this.camera.position.fromArray(VIEWS[view]).setLength(distance / Math.min(1, this.camera.aspect));
    this.camera.position.add(center);
    this.controls.target.copy(center);
    this.controls.update();
    this.requestRender();
  }

  dispose(): void {
    cancelAnimationFrame(this.animationFrameId ?? 0);
    this.resizeObserver.disconnect();
    this.controls.dispose();
    this.renderer.dispose();
    this.renderer.forceContextLoss();
    this.canvas.remove();
  }

  private createLights(): THREE.Object3D[] {
    const sky = new THREE.HemisphereLight(0xffffff, 0x6b7280, 1.3);
    sky.position.set(0, 0, 1);

    const lamp = new THREE.DirectionalLight(0xffffff, 0.8);
    lamp.target.position.set(0.3, -1.2, -1);
    this.camera.add(lamp, lamp.target);

    this.sun.castShadow = true;
    this.sun.shadow.mapSize.setScalar(1024);
    this.sun.shadow.radius = 3;
    this.sun.shadow.bias = -0.002;
    return [sky, this.sun, this.sun.target];
  }

  /** The wheel scrolls the page, and zooms only after a click on the canvas. */
  private createOrbitControls(): OrbitControls {
    const controls = new OrbitControls(this.camera, this.canvas);
    controls.enableZoom = false;
    this.canvas.addEventListener("pointerdown", () => Object.assign(controls, { enableZoom: true }));
    this.canvas.addEventListener("pointerleave", () => Object.assign(controls, { enableZoom: false }));
    this.canvas.style.touchAction = "pan-y";
    controls.addEventListener("change", () => this.requestRender());
    return controls;
  }

  private resize(): void {
    const { clientWidth, clientHeight } = this.canvas.parentElement ?? this.canvas;
    this.renderer.setSize(clientWidth, clientHeight, false);
    this.camera.aspect = clientWidth / Math.max(1, clientHeight);
    this.camera.updateProjectionMatrix();
    this.requestRender();
  }

  private requestRender(): void {
    this.animationFrameId ??= requestAnimationFrame(() => {
      if (this.setup && this.frame) this.renderFrame(this.setup, this.frame);
      this.animationFrameId = undefined;
      if (this.transition.startMs < this.transition.endMs) this.requestRender();
    });
  }

  private renderFrame(setup: SceneSetup, { poses, ghost, violatingIds = [], marker }: SceneFrame): void {
    if (this.overlays.children.length === 0) this.buildOverlays(setup, poses);

    const nowMs = performance.now();
    const { startMs, endMs } = this.transition;
    this.machine.setPoses(poses, nowMs >= endMs ? 1 : (nowMs - startMs) / (endMs - startMs));
    this.transition.startMs = nowMs;

    this.poseGhost(ghost);
    this.highlightViolations(violatingIds);
    this.marker.visible = marker !== undefined;
    if (marker) this.marker.position.fromArray(marker);
    this.renderer.render(this.scene, this.camera);
  }

  /** Hides ghost bodies that coincide with the machine's. */
  private poseGhost(poses: number[] | undefined): void {
    this.ghost.visible = poses !== undefined;
    if (poses) this.ghost.setPoses(poses);

    for (const [index, body] of this.ghost.bodies.entries()) {
      const { position, quaternion } = this.machine.bodies[index] as THREE.Group;
      body.visible = body.position.distanceTo(position) > 0.002 || body.quaternion.angleTo(quaternion) > 0.005;
    }
  }

  private highlightViolations(violatingIds: string[]): void {
    for (const [index, { id, joints = [], moves }] of this.geometry.bodies.entries()) {
      const isViolating = moves && [id, ...joints].some((name) => violatingIds.includes(name));
      for (const mesh of this.machine.bodies[index]?.children ?? []) {
        const { material, userData } = mesh as THREE.Mesh<THREE.BufferGeometry, THREE.MeshStandardMaterial>;
        userData.color ??= material.color.clone();
        material.color.copy(isViolating ? this.marker.material.color : userData.color);
      }
    }
  }

  private buildOverlays({ envelope, tracks }: SceneSetup, poses: number[]): void {
    const isFirst = !this.bounds;
    const bounds = this.bounds ?? this.computeBounds(tracks, poses);
    this.bounds = bounds;

    this.machine.setPoses(poses);
    const floor = Math.min(0, new THREE.Box3().setFromObject(this.machine).min.z);
    const paths = tracks.flatMap((track, index) => buildPaths(track, index === 0 ? "predicted" : "real"));
    this.overlays.add(buildGround(bounds, floor), ...buildRegions(envelope, bounds), ...paths);

    this.ghostMaterial.color.set(getThemeColor("predicted"));
    this.marker.material.color.set(getThemeColor("keep-out"));
    this.scene.fog = new THREE.Fog(getThemeColor("viewport"), 5 * bounds.radius, 12 * bounds.radius);
    if (isFirst) this.fitCamera(bounds);
  }

  /** Returns the bounding sphere of the moving bodies over all `tracks`. */
  private computeBounds(tracks: SceneSetup["tracks"], currentPoses: number[]): THREE.Sphere {
    const sampledPoses = tracks.flatMap(({ poses }) =>
      poses.filter((_, index) => index % Math.ceil(poses.length / BOUNDS_SAMPLE_COUNT) === 0),
    );
    const moving = this.machine.bodies.filter((_, index) => this.geometry.bodies[index]?.moves);
    const box = new THREE.Box3();

    for (const poses of [...sampledPoses, currentPoses]) {
      this.machine.setPoses(poses);
      for (const body of moving.length > 0 ? moving : this.machine.bodies) box.expandByObject(body);
    }
    const bounds = box.getBoundingSphere(new THREE.Sphere());
    return bounds.set(bounds.center, Math.max(0.1, bounds.radius) * (tracks.length > 0 ? 1 : 1.25));
  }

  private fitCamera({ center, radius }: THREE.Sphere): void {
    const extent = 2 * radius;
    this.marker.scale.setScalar(radius / 36);
    Object.assign(this.camera, { near: radius / 20, far: 60 * radius });

    this.sun.target.position.copy(center);
    this.sun.position.copy(center).addScaledVector(SUN_DIRECTION, 4 * radius);
    this.sun.shadow.camera.copy(new THREE.OrthographicCamera(-extent, extent, extent, -extent, radius, 12 * radius));

    this.resize();
    this.setView("angle");
  }
}

import { posix } from "node:path";
import loadMujoco, {
  type MainModule,
  type MjModel,
  type MjSpec,
  type MjsBody,
  type MjsDefault,
  type MjsElement,
  type MjsGeom,
  type MjsMesh,
  type MjsSite,
} from "@mujoco/mujoco";
import { type CellObject, type OriginalModel, UnreadableModelError } from "./inputs.js";

/** The `contype` that marks a geom which the model only draws, so that the compiler keeps it. */
export const VISUAL_CONTYPE = 0x5eed_0000;
/** A world geom that is given the shape of a zone before each measurement. */
export const ZONE_GEOM = "oracle:zone";
const ROOT = "/oracle";

let engine: Promise<MainModule> | undefined;

export interface LoadedModel {
  mujoco: MainModule;
  model: MjModel;
}

/** Returns the id by which a cell names an element of a model. */
export function toId(name: string): string {
  return name.replace(/[^\w.-]/gu, "_").slice(0, 64);
}

/** Compiles a model for kinematics and distances only, in an engine instance that runs no simulator. */
export async function loadModel(original: OriginalModel): Promise<LoadedModel> {
  engine ??= loadMujoco({ print: () => {}, printErr: () => {} });
  const mujoco = await engine;
  using cleanup = new DisposableStack();
  for (const [name, contents] of Object.entries(original.files)) {
    const path = posix.join(ROOT, name);
    mujoco.FS.mkdirTree(posix.dirname(path), 0o777);
    mujoco.FS.writeFile(path, contents, {});
    cleanup.defer(() => mujoco.FS.unlink(path));
  }

  mujoco.FS.chdir(posix.dirname(posix.join(ROOT, original.entry)));
  using spec = mujoco.parseXMLString(Buffer.from(original.files[original.entry] ?? "").toString());
  using emptySpec = mujoco.parseXMLString("<mujoco/>");
  const editor = new SpecEditor(mujoco, spec, mujoco.mjs_getSpecDefault(emptySpec) as MjsDefault);
  editor.keepCheckedGeometry();
  for (const [name, object] of Object.entries(original.objects ?? {})) editor.addObject(name, object);
  if (typeof original.tool === "object") editor.addToolSite(original.tool);
  editor.addZoneGeom();

  // No constraint is solved, and the model's own arena may not fit the heap.
  Object.assign(spec, { memory: 16 * 1024 * 1024, njmax: -1, nconmax: -1, nstack: -1 });
  const model = mujoco.mj_compile(spec);
  // `mj_geomDistance` obeys these options, which the model may have set to anything.
  Object.assign(model.opt, { disableflags: 0, enableflags: 0, ccd_iterations: 200, ccd_tolerance: 1e-9 });
  return { mujoco, model };
}

class SpecEditor {
  private readonly world: MjsBody;

  constructor(
    private readonly mujoco: MainModule,
    private readonly spec: MjSpec,
    private readonly defaults: MjsDefault,
  ) {
    this.world = mujoco.mjs_findBody(spec, "world") as MjsBody;
  }

  /** Keeps whole hulls, and the visual geoms of each body that has no others. Other visual meshes are not loaded. */
  keepCheckedGeometry(): void {
    const { mujoco, spec } = this;
    Object.assign(spec.compiler, { discardvisual: true, fusestatic: false, boundmass: 1e-6, boundinertia: 1e-9 });
    for (const mesh of this.listElements("mjOBJ_MESH")) (mujoco.mjs_asMesh(mesh) as MjsMesh).maxhullvert = -1;

    const geomsByBody = Map.groupBy(this.listElements("mjOBJ_GEOM"), (geom) =>
      mujoco.mjs_getName((mujoco.mjs_getParent(geom) as MjsBody).element),
    );
    for (const [bodyName, elements] of geomsByBody) {
      const geoms = elements.map((element) => mujoco.mjs_asGeom(element) as MjsGeom);
      const visualGeoms = geoms.filter(({ contype, conaffinity }) => !contype && !conaffinity);
      // Unnamed bodies cannot be told apart here.
      if (bodyName !== "" && visualGeoms.length < geoms.length) continue;
      for (const geom of visualGeoms) geom.contype = VISUAL_CONTYPE;
    }
  }

  addObject(name: string, object: CellObject): void {
    const { mujoco, defaults } = this;
    const body = mujoco.mjs_addBody(this.world, defaults) as MjsBody;
    mujoco.mjs_setName(body.element, name);
    body.pos.set(object.position);
    body.quat.set(object.orientation ?? [1, 0, 0, 0]);
    if (object.free) mujoco.mjs_addFreeJoint(body);

    const geom = mujoco.mjs_addGeom(body, defaults) as MjsGeom;
    geom.type = mujoco.mjtGeom[`mjGEOM_${object.shape.toUpperCase() as Uppercase<CellObject["shape"]>}`];
    if (object.shape === "plane") geom.size.set([1, 1, 1]);
    else if (object.shape === "box") geom.size.set(object.size.map((edge) => edge / 2));
    else geom.size.set([object.radius, object.shape === "cylinder" ? object.height / 2 : 0]);
  }

  addToolSite({ link, offset = [0, 0, 0], orientation = [1, 0, 0, 0] }: Extract<OriginalModel["tool"], object>): void {
    const { mujoco, spec } = this;
    const replacedSite = mujoco.mjs_findElement(spec, mujoco.mjtObj.mjOBJ_SITE, "tool");
    if (replacedSite) mujoco.mjs_delete(spec, replacedSite);

    const body = this.listElements("mjOBJ_BODY").find(
      (element, index) => (toId(mujoco.mjs_getName(element)) || `body_${index}`) === link,
    );
    if (!body) throw new UnreadableModelError(`the oracle finds no link named ${link}`);
    const site = mujoco.mjs_addSite(mujoco.mjs_asBody(body) as MjsBody, this.defaults) as MjsSite;
    mujoco.mjs_setName(site.element, "tool");
    site.pos.set(offset);
    site.quat.set(orientation);
  }

  addZoneGeom(): void {
    const geom = this.mujoco.mjs_addGeom(this.world, this.defaults) as MjsGeom;
    this.mujoco.mjs_setName(geom.element, ZONE_GEOM);
    geom.size.set([1, 1, 1]);
  }

  private listElements(type: "mjOBJ_BODY" | "mjOBJ_GEOM" | "mjOBJ_MESH"): MjsElement[] {
    const { mujoco, spec } = this;
    const elements: MjsElement[] = [];
    let element = mujoco.mjs_firstElement(spec, mujoco.mjtObj[type]);
    for (; element; element = mujoco.mjs_nextElement(spec, element)) elements.push(element);
    return elements;
  }
}

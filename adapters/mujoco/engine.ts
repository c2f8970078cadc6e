import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { posix } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { MainModule } from "@mujoco/mujoco";
import { Additions } from "../../src/device/additions.js";
import { type Model, ModelError } from "../../src/device/model.js";
import { getAdapterVersion } from "./adapter-version.js";
import { addHome } from "./additions/home.js";
import { addExclusions, addObjects, addTool } from "./additions/scene.js";
import { addServos, tuneServos } from "./additions/servos.js";
import { Spec } from "./additions/spec.js";
import { compileWithArena } from "./arena.js";
import { findVisualOnlyBodies, readDiscardedGeometry, restoreCheckedGeometry } from "./checked-geoms.js";
import { computePairSignature, enforceCollisions } from "./collisions.js";
import type { CompiledModel } from "./compiled-model.js";
import { checkStructOffsets } from "./memory.js";
import { stabilizeTendonDamping } from "./tendon-damping.js";

/** Oldest first; all share one saved-state layout. Each but the last is installed as the alias `mujoco-VERSION`. */
export const ENGINE_VERSIONS = ["4.1.0", "4.2.0"];
const ROOT = "/model";

interface CompileOptions {
  /** Keeps visual-only geoms and meshes. This changes geom indices, but not body, joint or site indices. */
  visuals?: boolean;
  /** Defaults to the latest version, which also replaces an unknown one. */
  engineVersion?: string | undefined;
  /** An instance to share with other models, in place of a new one. */
  engine?: MainModule;
}

/** Missing from `@types/node`. */
declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Instance: new (module: object, imports: object) => object;
};

const wasmByPackage = new Map<string, Promise<object>>();

/** Compiles `source` and its additions in a new engine instance, so that a failure cannot corrupt another model. */
export async function compileModel(source: Model, options: CompileOptions = {}): Promise<CompiledModel> {
  const mujoco = options.engine ?? (await loadEngine(options.engineVersion));
  const version = getAdapterVersion(mujoco);
  const additions = Additions.parse(source.options);

  const paths = Object.entries(source.files).map(([name, bytes]) => {
    const path = posix.join(ROOT, name);
    mujoco.FS.mkdirTree(posix.dirname(path), 0o777);
    mujoco.FS.writeFile(path, version.prepareFile(name, bytes), { canOwn: true });
    return path;
  });

  const parseSpec = () => readSpec(mujoco, posix.join(ROOT, source.entry ?? ""), options);

  let compiled: CompiledModel;
  try {
    const spec = parseSpec();
    const discarded = readDiscardedGeometry(spec);
    compiled = { ...compileSpec(spec, additions), visualGeoms: discarded.visualGeoms };

    const visualOnlyBodies = findVisualOnlyBodies(compiled, version.findMachineBodies(compiled), discarded);
    if (visualOnlyBodies.length > 0 || discarded.hasReducedHulls) {
      const checkedSpec = parseSpec();
      restoreCheckedGeometry(checkedSpec, visualOnlyBodies);
      compiled.visualOnlyBodies = visualOnlyBodies;
      compiled.checkedModel = compileSpec(checkedSpec, additions).model;
    }
  } catch (error) {
    if (error instanceof ModelError) throw error;
    const message = String((error as Error).message ?? error).replaceAll(`${ROOT}/`, "");
    const cause = message.replace(/^MuJoCo Error: (Could not create Spec from XML string: )?(XML )?(Error: )?/, "");
    throw new ModelError(`MuJoCo cannot load ${source.entry}: ${cause.trim().replaceAll(/\s*\n\s*/g, "; ")}`);
  }
  for (const path of paths) mujoco.FS.unlink(path);

  const { model } = compiled;
  // Auto-reset would hide divergence by restarting from time 0.
  model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET.value;
  // The saved state does not include sleep state.
  model.opt.enableflags &= ~mujoco.mjtEnableBit.mjENBL_SLEEP.value;
  if (version.name !== "1") stabilizeTendonDamping(compiled);
  return compiled;
}

export async function loadEngine(version = ""): Promise<MainModule> {
  const packageName = ENGINE_VERSIONS.slice(0, -1).includes(version) ? `mujoco-${version}` : "@mujoco/mujoco";
  const wasm = await wasmByPackage.getOrInsertComputed(packageName, () =>
    readFile(createRequire(import.meta.url).resolve(`${packageName}/mujoco.wasm`)).then(WebAssembly.compile),
  );

  const mujoco: MainModule = await (await import(packageName)).default({
    instantiateWasm: (imports: object, receiveInstance: (instance: unknown) => void) =>
      receiveInstance(new WebAssembly.Instance(wasm, imports)),
    // The default is stdout. Exceptions and warning counters carry the same information.
    print: () => {},
    printErr: () => {},
  });
  checkStructOffsets(mujoco);
  return mujoco;
}

function readSpec(mujoco: MainModule, path: string, { visuals }: CompileOptions): Spec {
  mujoco.FS.chdir(posix.dirname(path));
  const raw = mujoco.parseXMLString(legacyHookDecode(mujoco.FS.readFile(path) as Uint8Array));
  // Visual meshes dominate load time and memory. Fused links would lose their names.
  raw.compiler.discardvisual = !visuals;
  raw.compiler.fusestatic = false;
  return new Spec(mujoco, raw, getAdapterVersion(mujoco).assignIds);
}

function compileSpec(spec: Spec, { objects, exclude, tool, servos, home }: Additions): CompiledModel {
  const { mujoco } = spec;
  const version = getAdapterVersion(mujoco);
  addObjects(spec, objects);
  const excludedPairs = addExclusions(spec, exclude);
  addTool(spec, tool);
  const addedServos = addServos(spec, servos, version.computeJointForceRange);
  const writeHomeKeyframe = home !== undefined || addedServos.length > 0 ? addHome(spec, home) : undefined;

  // A log of version 1 may record a fault from a full arena, so it keeps the model's own.
  const model = version.name === "1" ? mujoco.mj_compile(spec.raw) : compileWithArena(mujoco, spec.raw);
  const compiled = { mujoco, model };
  if (writeHomeKeyframe) {
    using data = new mujoco.MjData(model);
    writeHomeKeyframe(compiled, data);
    tuneServos(compiled, data, addedServos);
  }
  spec.raw.delete();

  const findBody = (name: string) => mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY.value, name);
  const signatures = excludedPairs.map(([first, second]) => computePairSignature(findBody(first), findBody(second)));
  enforceCollisions(compiled, version.findMachineBodies(compiled), signatures);
  return { ...compiled, cellExclusions: signatures };
}

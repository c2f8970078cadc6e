import type { CompiledModel } from "./compiled-model.js";
import { isEqualityActive } from "./couplings.js";
import { getAncestry, listIndices } from "./tree.js";

/**
 * Returns the bodies of each tree that has an actuator, or that an equality or a tendon couples to such a tree. A tree
 * starts at a jointed body with no jointed ancestor. If none is actuated, each tree with a non-free joint counts.
 */
export function findMachineBodies(compiled: CompiledModel): Set<number> {
  const { mujoco, model } = compiled;
  const treeByBody = listIndices(model.nbody).map((body) =>
    getAncestry(compiled, body).findLast((ancestor) => model.body_jntnum[ancestor] > 0),
  );
  const getTrees = (bodies: number[]) => bodies.flatMap((body) => treeByBody[body] ?? []);

  const actuatedTrees = getTrees(
    listIndices(model.nactuator).flatMap((actuator) => listActuatedBodies(compiled, actuator)),
  );
  const jointedBodies = listIndices(model.njnt)
    .filter((joint) => model.jnt_type[joint] !== mujoco.mjtJoint.mjJNT_FREE.value)
    .map((joint): number => model.jnt_bodyid[joint]);
  const trees = new Set(actuatedTrees.length > 0 ? actuatedTrees : getTrees(jointedBodies));

  const couplings = [
    ...listIndices(model.ntendon).map((tendon) => listTendonBodies(compiled, tendon)),
    ...listIndices(model.neq).map((equality) => listConstrainedBodies(compiled, equality)),
  ].map(getTrees);
  // A set's iterator also visits what is added.
  for (const tree of trees) {
    for (const coupledTree of couplings.filter((coupling) => coupling.includes(tree)).flat()) trees.add(coupledTree);
  }
  return new Set(listIndices(model.nbody).filter((body) => trees.has(treeByBody[body] ?? 0)));
}

function listActuatedBodies(compiled: CompiledModel, actuator: number): number[] {
  const { mujoco, model } = compiled;
  const { mjTRN_TENDON, mjTRN_BODY, mjTRN_SITE, mjTRN_SLIDERCRANK, mjTRN_SO3 } = mujoco.mjtTrn;
  const type = model.actuator_trntype[actuator];
  const [target, reference]: [number, number] = [
    model.actuator_trnid[2 * actuator],
    model.actuator_trnid[2 * actuator + 1],
  ];

  if (type === mjTRN_TENDON.value) return listTendonBodies(compiled, target);
  if (type === mjTRN_BODY.value) return [target];
  const isOnSite =
    type === mjTRN_SITE.value || type === mjTRN_SLIDERCRANK.value || (type === mjTRN_SO3.value && reference >= 0);
  if (!isOnSite) return [model.jnt_bodyid[target]];
  return [target, reference].filter((site) => site >= 0).map((site) => model.site_bodyid[site]);
}

function listTendonBodies({ mujoco, model }: CompiledModel, tendon: number): number[] {
  const { mjWRAP_JOINT, mjWRAP_SITE, mjWRAP_SPHERE, mjWRAP_CYLINDER } = mujoco.mjtWrap;
  const bodyIdsByType: Record<number, Int32Array> = {
    [mjWRAP_JOINT.value]: model.jnt_bodyid,
    [mjWRAP_SITE.value]: model.site_bodyid,
    [mjWRAP_SPHERE.value]: model.geom_bodyid,
    [mjWRAP_CYLINDER.value]: model.geom_bodyid,
  };
  return listIndices(model.tendon_num[tendon])
    .map((offset) => model.tendon_adr[tendon] + offset)
    .flatMap((wrap) => bodyIdsByType[model.wrap_type[wrap]]?.[model.wrap_objid[wrap]] ?? []);
}

/** Returns none for an inactive equality, which the adapter never activates. */
function listConstrainedBodies(compiled: CompiledModel, equality: number): number[] {
  const { mujoco, model } = compiled;
  const { mjEQ_JOINT, mjEQ_TENDON, mjEQ_CONNECT, mjEQ_WELD } = mujoco.mjtEq;
  const type = model.eq_type[equality];
  const objects: number[] = [model.eq_obj1id[equality], model.eq_obj2id[equality]].filter((object) => object >= 0);

  if (!isEqualityActive(compiled, equality)) return [];
  if (type === mjEQ_JOINT.value) return objects.map((joint) => model.jnt_bodyid[joint]);
  if (type === mjEQ_TENDON.value) return objects.flatMap((tendon) => listTendonBodies(compiled, tendon));
  if (type !== mjEQ_CONNECT.value && type !== mjEQ_WELD.value) return [];
  const isBySite = model.eq_objtype[equality] === mujoco.mjtObj.mjOBJ_SITE.value;
  return objects.map((object) => (isBySite ? model.site_bodyid[object] : object));
}

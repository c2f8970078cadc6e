import type { Tool } from "../../src/events/scene.js";
import { matrixToQuaternion } from "../../src/geometry/quaternion.js";
import type { AdapterVersion } from "./adapter-version.js";
import { AdditionError } from "./additions/spec.js";
import { type CompiledModel, findByReference, readNames } from "./compiled-model.js";
import { getAncestry, listIndices, readVector, type WorldFrames } from "./tree.js";

/** Returns `requestedSite`, else the site `tool`, else the last of the deepest sites that are not on a finger. */
export function findToolSite(
  compiled: CompiledModel,
  version: AdapterVersion,
  sites: number[],
  requestedSite: unknown,
): number | undefined {
  const { model } = compiled;
  const names = readNames(model, "site");
  const reference = typeof requestedSite === "string" ? requestedSite : "tool";
  const ids = version.assignIds(names);
  const namedSite = sites.find((site) => ids[site] === ids[findByReference(names, ids, reference)]);
  if (namedSite !== undefined) return namedSite;
  if (requestedSite !== undefined) throw new AdditionError(["tool"], "is not on a link that the machine moves");

  const isFinger = version.buildFingerPredicate(compiled);
  const getDepth = (site: number) => getAncestry(compiled, model.body_weldid[model.site_bodyid[site]]).length;
  const candidates = sites.filter((site) => !isFinger(model.site_bodyid[site]));
  return candidates.toSorted((a, b) => getDepth(a) - getDepth(b)).at(-1);
}

/** Returns undefined if an undescribed joint, such as a ball joint or a floating base, moves `site`. */
export function describeTool(
  compiled: CompiledModel,
  world: WorldFrames,
  site: number,
  point: number,
  joints: number[],
): Tool | undefined {
  const { model } = compiled;
  const ancestry = getAncestry(compiled, model.site_bodyid[site]);

  const chain = listIndices(model.njnt)
    .filter((joint) => ancestry.includes(model.jnt_bodyid[joint]))
    .map((joint) => ({
      joint: joints.indexOf(joint),
      zero: model.qpos0[model.jnt_qposadr[joint]] as number,
      anchor: readVector(world.xanchor, joint),
      axis: readVector(world.xaxis, joint),
    }));
  if (chain.length > 64 || chain.some(({ joint }) => joint < 0)) return undefined;

  const rest = {
    position: readVector(world.site_xpos, site),
    orientation: matrixToQuaternion(world.site_xmat, 9 * site),
  };
  return { point, chain, rest };
}

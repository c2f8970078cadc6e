import type { MainModule } from "@mujoco/mujoco";
import { toDistinctIdentifiers } from "../../src/device/identifiers.js";
import { computeJointForceRange } from "./additions/strength.js";
import { limitDeclaredMemory } from "./arena.js";
import { buildFingerPredicate, findGripper } from "./gripper-structure.js";
import { findMachineBodies } from "./machine-bodies.js";
import { mergeObjObjects } from "./obj.js";
import { VERSION_1 } from "./version-1.js";
import { transcodeXml } from "./xml.js";

/** All that differs between adapter versions in how a stored model is compiled and indexed. */
const VERSION_2 = {
  name: "2",
  assignIds: toDistinctIdentifiers,
  /** An envelope reads `gripper` as all of the gripper, so a body that `isOutsideGripper` cannot have that id. */
  assignBodyIds: (names: string[], isOutsideGripper: (index: number) => boolean) =>
    toDistinctIdentifiers(
      names.map((name, index) => (name === "gripper" && isOutsideGripper(index) ? "gripper.body" : name)),
    ),
  prepareFile: (name: string, bytes: Uint8Array) => mergeObjObjects(name, limitDeclaredMemory(transcodeXml(bytes))),
  computeJointForceRange,
  findMachineBodies,
  buildFingerPredicate,
  findGripper,
};
export type AdapterVersion = typeof VERSION_2;

/** Version 1's joints, ids and default tool point on a later engine. Strengths and roles are version 2's. */
export const VERSION_1_LAYOUT: AdapterVersion = {
  ...VERSION_2,
  name: VERSION_1.name,
  assignIds: VERSION_1.assignIds,
  assignBodyIds: (names, isOutsideGripper) => VERSION_2.assignBodyIds(VERSION_1.assignBodyIds(names), isOutsideGripper),
  buildFingerPredicate: VERSION_1.buildFingerPredicate,
  findGripper(compiled, toolSite) {
    const gripper = VERSION_1.findGripper(compiled, toolSite);
    if (!gripper) return undefined;

    // A gripper's links are not checked against each other, so a false gripper gets only one.
    const bodies = findGripper(compiled, toolSite)?.bodies;
    return { ...gripper, bodies: bodies ?? new Set([compiled.model.jnt_bodyid[gripper.joints[0] as number]]) };
  },
};

/** Every log of engine 4.1.0 was recorded with version 1. */
export function getAdapterVersion(mujoco: MainModule): AdapterVersion {
  return mujoco.mj_versionString() === "4.1.0" ? VERSION_1 : VERSION_2;
}

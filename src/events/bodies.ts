/** The console imports this module, so it must import only types. */
import type { Body } from "./scene.js";

export function isMachineBody({ role }: Body): boolean {
  return role === "link" || role === "gripper";
}

export function filterObjects(bodies: readonly Body[] = []): Body[] {
  return bodies.filter(({ role }) => role === "object");
}

/** In an envelope, `gripper` names every link of the gripper. */
export function matchesBodyName(body: Body, name: string): boolean {
  return body.id === name || (name === "gripper" && body.role === "gripper");
}

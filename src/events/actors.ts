/** Predicates on identities. The console imports this module, so it must import only types. */
import type { Identity } from "./values.js";

export function isSameActor(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function isAgent({ id, role }: Identity): boolean {
  return role === "agent" || id.startsWith("agent:");
}

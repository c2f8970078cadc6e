import { matchesBodyName } from "../../events/bodies.js";
import type { Description } from "../../events/description.js";
import type { Body } from "../../events/scene.js";
import type { ValidationIssue } from "../../protocol/validation.js";
import { createIssue, joinIds } from "./limit.js";

type NameList = [path: string[], names: readonly string[] | undefined];

/** Checks the envelope's `key`, a limit on geometry. A name that matches no body would protect nothing. */
export function validateBodyNames({ scene }: Description, key: string, ...lists: NameList[]): ValidationIssue[] {
  if (!scene) return [createIssue([key], "cannot be checked: this simulator reports no geometry")];

  return lists.flatMap(([path, names = []]) => {
    const unknown = new Set(names.filter((name) => !scene.bodies.some((body) => matchesBodyName(body, name))));
    const message = `names ${[...unknown].join(", ")}, and the model's bodies are: ${joinIds(scene.bodies)}`;
    return unknown.size > 0 ? [createIssue([key, ...path], message)] : [];
  });
}

export function isBodyListed(body: Body, names: readonly string[] = []): boolean {
  return names.some((name) => matchesBodyName(body, name));
}

export function formatExemptions(names: readonly string[] = []): string {
  return names.length > 0 ? `, except ${names.join(", ")}` : "";
}

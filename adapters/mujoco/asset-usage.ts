import { posix } from "node:path";
import type { XmlElement } from "./xml.js";

/** The elements that declare an asset which has no effect until another element names it. */
const NAMED_ASSETS = ["mesh", "hfield", "texture", "material"];

/** The name of an asset defaults to that of its file. */
export function getAssetName({ attributes }: XmlElement): string {
  return attributes.name || posix.parse((attributes.file ?? "").replaceAll("\\", "/")).name;
}

/** Returns a predicate that is false for the assets among `elements` that no other element refers to. */
export function buildUsagePredicate(elements: XmlElement[]): (element: XmlElement) => boolean {
  // `<attach>` puts a prefix before the names of the attached model's assets.
  const hasPrefixes = elements.some(({ name }) => name === "attach");
  const namesByKind = new Map<string, Set<string>>();

  const addReferences = (referrers: XmlElement[], kind: string) => {
    const names = referrers.flatMap(({ attributes }) => [attributes[kind], attributes.objname, attributes.refname]);
    namesByKind.set(kind, new Set(names.filter((name) => name !== undefined)));
  };
  const isUsed = (element: XmlElement) => {
    const names = namesByKind.get(element.name);
    const name = getAssetName(element);
    if (!names || element.attributes.type === "skybox" || names.has(name)) return true;
    return hasPrefixes && names.values().some((reference) => reference.endsWith(name));
  };

  for (const kind of NAMED_ASSETS) addReferences(elements, kind);
  // A nameless material is a default, which any material may inherit from.
  const unusedMaterials = elements.filter((each) => each.name === "material" && each.attributes.name && !isUsed(each));
  const ignored = new Set(unusedMaterials.flatMap((material) => [material, ...material.children]));
  addReferences(
    elements.filter((element) => !ignored.has(element)),
    "texture",
  );
  return isUsed;
}

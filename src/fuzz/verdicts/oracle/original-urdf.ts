import { posix } from "node:path";
import type { OriginalModel } from "./inputs.js";

const COMPILER = '<mujoco><compiler discardvisual="false" fusestatic="false" balanceinertia="true"/></mujoco>';

/** Returns the path of the URDF from which the stored MJCF was converted, if it was. */
export function findUrdfEntry({ entry, files }: OriginalModel): string | undefined {
  const path = entry.replace(/\.xml$/, "");
  return path !== entry && Object.hasOwn(files, path) ? path : undefined;
}

/**
 * Prepares a stored URDF for MuJoCo's own reader, which resolves no `package://` and loads every visual mesh. Throws
 * if the URDF has a rotation that the reader would ignore.
 */
export function prepareUrdf(original: OriginalModel, entry: string): OriginalModel {
  const storedPaths = Object.keys(original.files);
  const files: OriginalModel["files"] = {};
  const text = Buffer.from(original.files[entry] ?? "").toString();
  if (text.includes("quat_xyzw")) throw new Error("MuJoCo does not read quat_xyzw");

  const copyMesh = (_match: string, _quote: string, uri: string) => {
    const segments = uri.split("/");
    const path = segments
      .map((_, index) => storedPaths.find((each) => `/${each}`.endsWith(`/${segments.slice(index).join("/")}`)))
      .find(Boolean);
    // A format that MuJoCo cannot read is stored as OBJ too.
    const readablePath = storedPaths.includes(`${path}.obj`) ? `${path}.obj` : (path ?? uri);
    const name = `mesh_${Object.keys(files).length}${posix.extname(readablePath).toLowerCase()}`;
    files[name] = original.files[readablePath] ?? "";
    return `filename="${name}"`;
  };

  const urdf = text
    .replaceAll(/<!--.*?-->|<(mujoco|gazebo)\b[^>]*(?<!\/)>.*?<\/\1>/gs, "")
    .replaceAll(/<link\b[^>]*(?<!\/)>.*?<\/link>/gs, (link) =>
      link.includes("<collision") ? link.replaceAll(/<visual\b.*?<\/visual>/gs, "") : link,
    )
    .replaceAll(/filename\s*=\s*(["'])(.*?)\1/g, copyMesh)
    .replace("</robot>", `${COMPILER}</robot>`);
  return { ...original, entry: "robot.urdf", files: { ...files, "robot.urdf": urdf } };
}

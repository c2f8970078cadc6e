import { isTextStl } from "./urdf/stl.js";
import { decodeXml, parseXml } from "./xml.js";

/** What a model claims a file to be. A file is stored in the log only if its contents agree. */
export interface AssetType {
  /** Completes "which is not …". */
  label: string;
  matches(bytes: Buffer): boolean;
}

const MJCF_ELEMENT = new RegExp(
  "^(mujoco.*|include|compiler|option|size|statistic|visual|default|extension|custom|asset|mesh|material|texture|" +
    "worldbody|body|frame|inertial|joint|freejoint|geom|site|camera|light|deformable|contact|equality|tendon|" +
    "actuator|general|motor|position|velocity|sensor|keyframe)$",
  "i",
);
const INT_BYTES = 4;
const STL_HEADER_BYTES = 84;
const STL_FACE_BYTES = 50;
/** A name of 40 bytes, a position and a quaternion. */
const SKIN_BONE_BYTES = 68;

export const ASSET_TYPES = {
  mesh: {
    label: "an STL, OBJ, PLY or MSH mesh",
    matches: (bytes) => [isStl, isMsh, isPly, isObj].some((test) => test(bytes)),
  },
  gmsh: { label: "a Gmsh mesh", matches: (bytes) => startsWith(bytes, "$MeshFormat") },
  collada: { label: "a COLLADA document", matches: (bytes) => /(^|:)COLLADA$/.test(getRootName(bytes)) },
  texture: {
    label: "a PNG, KTX or MuJoCo texture",
    matches: (bytes) => isPng(bytes) || startsWith(bytes, "\xabKTX ") || isGrid(bytes, 3),
  },
  hfield: { label: "a PNG or MuJoCo height field", matches: (bytes) => isPng(bytes) || isGrid(bytes, 4) },
  skin: { label: "a MuJoCo skin", matches: isSkin },
  model: { label: "an MJCF model", matches: (bytes) => ["mujoco", "robot"].includes(getRootName(bytes)) },
  include: { label: "an MJCF fragment", matches: isMjcfFragment },
} satisfies Record<string, AssetType>;

/** MuJoCo ignores the name of an included file's root, so the elements under it can identify the file instead. */
function isMjcfFragment(bytes: Buffer): boolean {
  const [root] = parseXml("", bytes).elements;
  if (!root || !/^\s*</.test(decodeXml(bytes))) return false;
  return (
    MJCF_ELEMENT.test(root.name) ||
    (root.children.length > 0 && root.children.every(({ name }) => MJCF_ELEMENT.test(name)))
  );
}

function getRootName(bytes: Buffer): string {
  return parseXml("", bytes).elements[0]?.name ?? "";
}

function startsWith(bytes: Buffer, signature: string): boolean {
  return bytes.toString("latin1", 0, signature.length) === signature;
}

/** Returns the four counts that begin one of MuJoCo's binary formats, with NaN for those past the end. */
function readCounts(bytes: Buffer, start = 0) {
  const readCount = (index: number) =>
    start + INT_BYTES * (index + 1) <= bytes.length ? bytes.readUInt32LE(start + INT_BYTES * index) : Number.NaN;
  return [readCount(0), readCount(1), readCount(2), readCount(3)] as const;
}

function isPng(bytes: Buffer): boolean {
  return startsWith(bytes, "\x89PNG\r\n\x1a\n\0\0\0\rIHDR") && bytes.includes("IEND");
}

function isGrid(bytes: Buffer, cellBytes: number): boolean {
  const [rowCount, columnCount] = readCounts(bytes);
  return bytes.length === 2 * INT_BYTES + cellBytes * rowCount * columnCount;
}

/** Some exporters pad a binary file. */
function isStl(bytes: Buffer): boolean {
  const [faceCount] = readCounts(bytes, STL_HEADER_BYTES - INT_BYTES);
  const paddingBytes = bytes.length - STL_HEADER_BYTES - STL_FACE_BYTES * faceCount;
  if (paddingBytes === 0 || (faceCount > 0 && paddingBytes > 0 && paddingBytes < STL_FACE_BYTES)) return true;
  return isTextStl(bytes) && /\b(facet\s+normal|endsolid)\b/i.test(bytes.toString("latin1"));
}

function isObj(bytes: Buffer): boolean {
  return /^[ \t]*v([ \t]+[-+.\d][-+.\deE]*){3}/m.test(bytes.toString("latin1"));
}

function isPly(bytes: Buffer): boolean {
  return startsWith(bytes, "ply") && bytes.includes("end_header");
}

function isMsh(bytes: Buffer): boolean {
  const [vertexCount, normalCount, uvCount, faceCount] = readCounts(bytes);
  return bytes.length === 4 * INT_BYTES + 12 * (vertexCount + normalCount + faceCount) + 8 * uvCount;
}

function isSkin(bytes: Buffer): boolean {
  const [vertexCount, uvCount, faceCount, boneCount] = readCounts(bytes);
  let offset = 4 * INT_BYTES + 12 * (vertexCount + faceCount) + 8 * uvCount;
  for (let bone = 0; bone < boneCount && offset <= bytes.length; bone++) {
    const [weightCount] = readCounts(bytes, offset + SKIN_BONE_BYTES);
    offset += SKIN_BONE_BYTES + INT_BYTES + 8 * weightCount;
  }
  return offset === bytes.length;
}

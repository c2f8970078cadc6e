const HEADER_BYTES = 84;
const FACE_BYTES = 50;

/** A binary file may also start with "solid", so the length is checked first. */
export function isTextStl(bytes: Uint8Array): boolean {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const isBinary = file.length >= HEADER_BYTES && file.length === HEADER_BYTES + FACE_BYTES * file.readUInt32LE(80);
  return !isBinary && /^\s*solid/i.test(file.toString("utf8", 0, 80));
}

/** MuJoCo reads STL only in its binary form. */
export function convertStlToObj(text: Uint8Array): Uint8Array {
  const body = new TextDecoder().decode(text).replace(/\b(end)?solid\b.*?(?=\bfacet\s+normal\b|$)/gim, "");
  const vertices = body.matchAll(/\bvertex\s+(\S+)\s+(\S+)\s+(\S+)/gi);
  const lines = Array.from(
    vertices,
    ([, x, y, z], index) => `v ${x} ${y} ${z}\n${index % 3 === 2 ? "f -3 -2 -1\n" : ""}`,
  );
  return Buffer.from(lines.join(""));
}

/** MuJoCo reads only the faces of an OBJ's first object or group, so their headers are turned into comments. */
export function mergeObjObjects(name: string, bytes: Uint8Array): Uint8Array {
  if (!/\.obj$/i.test(name)) return bytes;

  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
  const headers = [...text.matchAll(/^[ \t]*[og](?=\s)/gm)];
  if (headers.length === 0) return bytes;

  const merged = new Uint8Array(bytes);
  for (const { index } of headers) merged[index] = "#".charCodeAt(0);
  return merged;
}

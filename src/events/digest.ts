import { hash } from "node:crypto";
import { configure } from "safe-stable-stringify";

const stringify = configure({ strict: true });

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

/** RFC 8785 JSON: the same value always gives the same text. */
export function toCanonicalJson(value: object): string {
  return stringify(value) as string;
}

export function computeDigest(value: object): string {
  return sha256(toCanonicalJson(value));
}

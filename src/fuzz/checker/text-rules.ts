/** Control characters, line breaks, and invisible or bidirectional characters. */
const UNSAFE = /[\p{Cc}\p{Cs}\u00ad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/u;
/** Ordinary text has tabs, three flags made of tags, and zero-width spaces after Thai, Lao, Myanmar or Khmer. */
const ORDINARY = /\t|\p{RGI_Emoji_Tag_Sequence}|(?<=[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff])\u200b/gv;
const RIGHT_TO_LEFT = /[[\u0590-\u08ff\ufb1d-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]&&\p{L}]/v;
/** In JSON, such a character is either escaped or outside printable ASCII. */
const MAYBE_UNSAFE = /\\[^"]|[^ -~]/;

export function findUnsafeText(value: unknown): string | undefined {
  if (typeof value === "string") return isUnsafe(value) ? toAscii(JSON.stringify(value.slice(0, 80))) : undefined;
  if (typeof value !== "object" || value === null) return undefined;

  for (const inner of Object.values(value)) {
    const found = findUnsafeText(inner);
    if (found) return found;
  }
  return undefined;
}

export function mayContainUnsafeText(json: string): boolean {
  return MAYBE_UNSAFE.test(json);
}

function isUnsafe(text: string): boolean {
  if (!UNSAFE.test(text)) return false;
  const rest = text.replace(ORDINARY, " ");
  return UNSAFE.test(RIGHT_TO_LEFT.test(text) ? rest.replace(/[\u061c\u200e\u200f]/g, " ") : rest);
}

function toAscii(text: string): string {
  return text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

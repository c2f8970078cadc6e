/** The rules for free text, which people read before they approve. */

/** Controls, line breaks and characters that hide or reorder text. */
const INVISIBLE = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const RTL_LETTER = /(?=\p{L})[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const DIRECTION_MARKS = "\u200e\u200f\u061c";
const UNSPACED_SCRIPT = String.raw`[\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;

/** The uses of `INVISIBLE` characters in ordinary text. A selector needs a visible base, so none can hide a message. */
const ORDINARY_USES = [
  // The tab, the joiners, and the number signs and abbreviation marks of Arabic and Syriac, which are visible.
  String.raw`[\t\u200c\u200d\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2]`,
  // Emoji and keycaps, and the flags of England, Scotland and Wales.
  String.raw`(?<=[\p{Emoji}\p{S}\p{P}])[\ufe0e\ufe0f]`,
  String.raw`\p{RGI_Emoji_Tag_Sequence}`,
  // Glyph variants.
  String.raw`(?<=\p{Ideographic})[\ufe00-\ufe0f\u{e0100}-\u{e01ef}]`,
  String.raw`(?<=[\p{sc=Mongolian}&&\p{L}])[\u180b-\u180f]{1,2}`,
  // A word boundary in a script that has no spaces.
  String.raw`(?<=${UNSPACED_SCRIPT})\u200b`,
];
const CANDIDATE = new RegExp(`${ORDINARY_USES.join("|")}|(${INVISIBLE})`, "gv");
const PRINTABLE_ASCII = /^[ -~]*$/;

const CHARACTER_NAMES: [RegExp, string][] = [
  [/\t/, "a tab"],
  [/[\n\r\u0085\u2028\u2029]/, "a line break"],
  [/\p{Cc}/u, "a control character"],
  [/\p{Cs}/u, "an unpaired surrogate"],
  [/\p{Bidi_Control}/u, "a bidirectional control"],
  [/\p{Variation_Selector}/u, "a variation selector"],
  [/\u00ad/, "a soft hyphen"],
  [/[\u200b\u2060\ufeff]/, "a zero-width space"],
  [/[\u00a0\u2007\u202f]/, "a no-break space"],
  [new RegExp(INVISIBLE, "u"), "an invisible character"],
];

/** Returns the UTF-16 index of each unsafe character. Direction marks are safe only in text with right-to-left letters. */
export function findUnsafeIndexes(text: string): number[] {
  if (PRINTABLE_ASCII.test(text)) return [];

  const allowed = RTL_LETTER.test(text) ? DIRECTION_MARKS : "";
  return [...text.matchAll(CANDIDATE)].flatMap(({ 1: character, index }) =>
    character && !allowed.includes(character) ? index : [],
  );
}

/** Describes the character at a UTF-16 `index`, such as "character 5 is U+000A, a line break". */
export function describeCharacter(text: string, index: number): string {
  const codePoint = text.codePointAt(index) as number;
  const name = CHARACTER_NAMES.find(([pattern]) => pattern.test(String.fromCodePoint(codePoint)))?.[1];
  const position = [...text.slice(0, index)].length + 1;
  return `character ${position} is U+${codePoint.toString(16).toUpperCase().padStart(4, "0")}${name ? `, ${name}` : ""}`;
}

/** Replaces each unsafe character with U+FFFD. */
export function replaceUnsafeCharacters(text: string): string {
  const indexes = new Set(findUnsafeIndexes(text));
  return indexes.size === 0 ? text : text.replace(/./gsu, (each, index) => (indexes.has(index) ? "\ufffd" : each));
}

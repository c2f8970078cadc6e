import { expect, test } from "vitest";
import { replaceControlCharacters } from "../../../src/cli/terminal/output.js";
import { sanitizeText } from "../../../src/events/values.js";
import { parseArguments } from "../../../src/protocol/validation.js";

const proposal_id = "prop_00010001";

test.each([
  ["an emoji with a variation selector", "\u26a0\ufe0f Too close \u2713\ufe0f \u2194\ufe0e"],
  ["keycaps", "1\ufe0f\u20e3 #\ufe0f\u20e3"],
  ["joined emoji", "\u{1f477}\u{1f3fd}\u200d\u2640\ufe0f \u2764\ufe0f\u200d\u{1f525}"],
  ["the flag of Scotland", "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}"],
  ["a tab", "Too\tclose"],
  ["no-break spaces", "5\u00a0mm\u202f!"],
  ["Hebrew with direction marks", "קרוב מדי \u200eUR5e\u200f"],
  ["Arabic with a letter mark and a number sign", "قريب جدا \u061c\u0600١٢"],
  ["an ideograph's variant", "葛\u{e0100}飾"],
  ["Khmer with a word boundary", "ជិត\u200bពេក"],
  ["Mongolian with a selector", "\u182d\u180b\u1820"],
])("text with %s is accepted unchanged, and displayed", (_, text) => {
  expect(parseArguments("decline", { proposal_id, note: text })).toMatchObject({ data: { note: text } });
  expect(sanitizeText(text)).toBe(text.replace(/\s/g, " "));
  expect(replaceControlCharacters(text)).toBe(text.replace("\t", " "));
});

test.each([
  ["\u{1f600}\nApproved", "character 2 is U+000A, a line break"],
  ["\u001b[2J", "character 1 is U+001B, a control character"],
  ["אב\u202eevom", "character 3 is U+202E, a bidirectional control"],
  ["10\u200f 20", "character 3 is U+200F, a bidirectional control"],
  ["a\u200bb", "character 2 is U+200B, a zero-width space"],
  ["a\ufe0f", "character 2 is U+FE0F, a variation selector"],
  ["\u26a0\ufe0f\ufe0f", "character 3 is U+FE0F, a variation selector"],
  ["葛\u{e0100}\u{e0101}", "character 3 is U+E0101, a variation selector"],
  ["\u{1f3f4}\u{e0067}\u{e006f}\u{e007f}", "character 2 is U+E0067, an invisible character"],
  ["half \ud83d", "character 6 is U+D83D, an unpaired surrogate"],
])("the refusal of %j names the character", (note, expected) => {
  expect(parseArguments("decline", { proposal_id, note })).toMatchObject({
    error: { code: "invalid_value", message: expect.stringContaining(expected) },
  });
  expect(parseArguments("decline", { proposal_id, note: sanitizeText(note) }).ok).toBe(true);
});

test("the refusal of an identifier names a character outside ASCII", () => {
  expect(parseArguments("reset", { source: "arm\u00a0" }).error.message).toContain(
    "character 4 is U+00A0, a no-break space",
  );
});

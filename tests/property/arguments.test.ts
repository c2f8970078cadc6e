import * as fc from "fast-check";
import { expect, test } from "vitest";
import { UsageError } from "../../src/app/usage-error.js";
import { createIntegerParser, parseNumber } from "../../src/cli/options.js";
import { parseTime } from "../../src/cli/selection.js";
import { replaceControlCharacters } from "../../src/cli/terminal/output.js";
import { assignIdentifiers } from "../../src/device/identifiers.js";
import { Real } from "../../src/events/coercion.js";
import { ProposeArguments } from "../../src/events/requests.js";
import { Identifier, SafeText, sanitizeText, toIdentifier } from "../../src/events/values.js";
import { findUnsafeText } from "../../src/fuzz/checker/text-rules.js";
import { ARGUMENTS, type RequestKind } from "../../src/protocol/requests.js";
import { formatExcerpt, parseArguments } from "../../src/protocol/validation.js";
import { anyText, finite, forAll, identifier, numberLike } from "./arbitraries.js";

test("a quoted number is read to the last bit", async () => {
  await forAll(finite, (value) => {
    for (const text of [String(value), value.toExponential()]) expect(Real.parse(text)).toBe(value);
  });
});

test("text is taken for a number only if JSON would read it as that number, leading zeros aside", async () => {
  await forAll(numberLike, (text) => {
    const { success, data } = Real.safeParse(text);
    if (success) expect(data).toBe(JSON.parse(text.replace(/^(-?)0+(?=\d)/, "$1")));
  });
});

test("a proposal means the same whichever of its parts come as JSON text", async () => {
  const target = fc.record({ target: identifier, value: finite, unit: fc.constantFrom("rad", "m") });
  const proposal = fc.record({
    targets: fc.uniqueArray(target, { minLength: 1, selector: (each) => each.target }),
    speed: fc.double({ min: 0.01, max: 1, noNaN: true }),
    preview_only: fc.boolean(),
  });

  await forAll(fc.tuple(proposal, fc.subarray(["targets", "speed", "preview_only"])), ([plain, quoted]) => {
    const sent = { ...plain, ...Object.fromEntries(quoted.map((key) => [key, JSON.stringify(plain[key])])) };
    expect(parseArguments("propose", sent)).toEqual({ ok: true, data: plain });
  });
});

test("any input to any request is parsed, or refused in one plain line of bounded length", async () => {
  const key = fc.oneof(fc.constantFrom(...Object.keys(ProposeArguments.shape), "proposal_id", "force"), anyText);
  const value = fc.oneof(fc.anything({ maxDepth: 2 }), anyText, fc.json({ maxDepth: 2 }));
  const input = fc.oneof(value, fc.dictionary(key, value));

  await forAll(fc.tuple(fc.constantFrom(...(Object.keys(ARGUMENTS) as RequestKind[])), input), ([kind, rawInput]) => {
    const answer = parseArguments(kind, rawInput);
    if (answer.ok) return expect(parseArguments(kind, answer.data)).toEqual(answer);

    expect(["bad_arguments", "invalid_value"]).toContain(answer.error.code);
    expect(findUnsafeText(answer.error.message)).toBeUndefined();
    expect(answer.error.message.length).toBeLessThan(1500);
  });
});

test("any text can be sanitized, and a stop is never refused for its reason", async () => {
  await forAll(fc.tuple(anyText, fc.integer({ min: 1, max: 40 })), ([text, maxLength]) => {
    for (const sanitized of [sanitizeText(text, maxLength), formatExcerpt({ text }, maxLength)]) {
      expect(SafeText.parse(sanitized).length).toBeLessThanOrEqual(maxLength);
      expect(findUnsafeText(sanitized)).toBeUndefined();
    }
    expect(parseArguments("stop", { reason: text.repeat(maxLength) }).ok).toBe(true);
  });
});

test("no text can move a terminal's cursor or reorder its line", async () => {
  await forAll(anyText, (text) => {
    expect(findUnsafeText(replaceControlCharacters(text.toWellFormed()).split("\n"))).toBeUndefined();
  });
});

test("any names become distinct identifiers, and each is kept or counted", async () => {
  const name = fc.oneof(anyText, identifier, fc.constantFrom("", "a b", "a_b", "__proto__", " _proto__"));

  await forAll(fc.array(fc.record({ name })), (items) => {
    const { kept, dropped } = assignIdentifiers(items, items.length);
    const ids = kept.map(({ id }) => Identifier.parse(id));
    expect(new Set(ids).size + dropped).toBe(items.length);
  });
  await forAll(identifier, (id) => expect(toIdentifier(id)).toBe(id));
});

test("a flag's number is read exactly, and a whole number only inside its bounds", async () => {
  await forAll(finite, (value) => expect(parseNumber(String(value))).toBe(value));
  await forAll(fc.integer({ min: -20, max: 20 }), (value) => {
    const parseValue = () => createIntegerParser(-5, 10)(String(value));
    if (value >= -5 && value <= 10) expect(parseValue()).toBe(value);
    else expect(parseValue).toThrow("from -5 to 10");
  });
});

test("a time is UTC unless it names a zone, and a day that does not exist is refused", async () => {
  const date = fc.date({ min: new Date("1970-01-01"), max: new Date("9999-01-01"), noInvalidDate: true });

  await forAll(date, (time) => {
    const local = time.toISOString().slice(0, -1);
    expect([local, `${local}Z`].map((text) => parseTime("--since", text))).toEqual([+time, +time]);
    expect(parseTime("--since", `${local}+02:30`)).toBe(+time - 9_000_000);
    expect(() => parseTime("--since", `${local.slice(0, 4)}-02-30`)).toThrow(UsageError);
  });
});

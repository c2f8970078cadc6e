import { describe, expect, it } from "vitest";
import { DEMO_CELL, readCell } from "../../../src/cell/cell.js";
import { writeFiles } from "../../support/models.js";

const readCellText = (text: string, changes?: object) => readCell(writeFiles({ "cell.yaml": text }), changes);
const buildLines = (length: number, buildLine: (index: number) => string) =>
  Array.from({ length }, (_, index) => buildLine(index)).join("\n");
const buildAliasBomb = (seed: string) =>
  `l0: &l0 ${seed}\n${buildLines(12, (level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`)}\norg: *l12`;

describe("a file that exceeds the parser bounds", () => {
  it.each([
    ["an alias bomb", buildAliasBomb("x"), /:8: aliases expand to more than 1000000 values/],
    ["an alias bomb of empty lists", buildAliasBomb("[]"), /:8: aliases expand/],
    ["a list that contains itself", "org: &a [*a]", /:1: an alias must name an anchor/],
    ["too many aliases", `a: &a 1\nb: [${"*a,".repeat(10_001)}]`, /:2: there are more than 10000 aliases/],
    ["deep nesting", `org: ${"[".repeat(70)}${"]".repeat(70)}`, /:1: values are nested more than 64 deep/],
    ["nesting too deep to parse", `org: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, /nested more than 64 deep/],
    [
      "a repeated key among very many",
      `${buildLines(50_000, (index) => `k${index}: 1`)}\nk7: 2`,
      /:50001: Map keys must be unique/,
    ],
    ["a key that is repeated in quotes", '1: a\n"1": b', /:2: Map keys must be unique/],
    ["a second document", "org: a\n---\norg: b", /:2: the file must hold one document/],
    ["more than 1 MB", "#".repeat(1024 * 1024 + 1), /over 1 MB/],
  ])("is refused: %s", (_, text, expectedMessage) => {
    expect(() => readCellText(text)).toThrow(expectedMessage);
  });
});

describe("changes to a cell", () => {
  it("preserve unspecified keys", () => {
    const [{ envelope, model }] = readCell(DEMO_CELL, {
      arm: { objects: { part: { position: [0.4, 0, 0.02] } }, envelope: { targets: { elbow: { vel_max: 0.5 } } } },
    }).sources;

    expect(envelope.targets.elbow).toMatchObject({ vel_max: 0.5, pos_max: 2.8 });
    expect(model.additions.objects.part).toMatchObject({ position: [0.4, 0, 0.02], free: true });
  });

  it("apply only to the named source, even if a YAML alias shares it", () => {
    const text = "org: a\nsources:\n  left: &arm { adapter: builtin }\n  right: *arm\n  third: { <<: *arm }";
    const { sources } = readCellText(text, { left: { unattended: true } });

    expect(sources.map(({ policy }) => policy.unattended)).toEqual([true, false, false]);
  });

  it("are validated like the file", () => {
    expect(() => readCell(DEMO_CELL, { arm: { unatended: true } })).toThrow(
      /`sources.arm.unatended` is not a known key/,
    );
  });
});

it("a key that YAML could read as a number or a constant keeps its spelling", () => {
  const ids = ["01", "001", "1.10", "0x1F", "1e3", "null", "True"];
  const text = `org: a\nsources:\n${ids.map((id) => `  ${id}: { adapter: builtin, options: { 007: 007 } }\n`).join("")}`;
  const { sources } = readCellText(text);

  expect(sources.map(({ id }) => id)).toEqual(ids);
  expect(sources[0].model.options).toEqual({ "007": 7 });
});

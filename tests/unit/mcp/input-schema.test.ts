import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { buildInputSchema } from "../../../src/mcp/input-schema.js";
import { listTools } from "../../../src/mcp/tools.js";
import { ARGUMENTS } from "../../../src/protocol/requests.js";
import { parseArguments } from "../../../src/protocol/validation.js";
import { fillWithNulls } from "../../support/strict-mode.js";

const proposal_id = "prop_00010001";
const STEP = { command: "move_to_pose", position: [0.5, 0.2, 0.16] };
const REQUIRED_ARGUMENTS = {
  propose: { steps: [STEP] },
  approve: { proposal_id, digest: "d" },
  decline: { proposal_id },
  show: { proposal_id },
  disturb: { payload_kg: 1 },
};

test.each(Object.keys(ARGUMENTS))(
  "%s reads null for an optional key as absent, and ignores only wait_for_previous",
  (kind) => {
    const data = REQUIRED_ARGUMENTS[kind] ?? {};
    const input = fillWithNulls(buildInputSchema(ARGUMENTS[kind]), data);

    expect(parseArguments(kind, { ...input, wait_for_previous: true })).toStrictEqual({ ok: true, data });
    expect(parseArguments(kind, { ...input, degrees: null }).error.message).toBe("`degrees` is not a known key.");
  },
);

test("null is absent inside JSON text, and is refused for a required key", () => {
  const steps = JSON.stringify([{ ...STEP, speed: null }]);
  expect(parseArguments("propose", { steps })).toStrictEqual({ ok: true, data: { steps: [STEP] } });

  for (const input of [{ ...STEP, position: null }, { steps: [{ ...STEP, position: null }] }]) {
    expect(parseArguments("propose", input).error.message).toContain("position`");
  }
  expect(parseArguments("approve", { proposal_id, digest: null }).error.message).toBe(
    "`digest` must be text, not null.",
  );
});

test("the listed schema allows null for exactly the optional keys", () => {
  const { inputSchema } = listTools("control").at(-1);
  const validate = new Ajv().compile(inputSchema);

  expect(validate(fillWithNulls(inputSchema, REQUIRED_ARGUMENTS.propose))).toBe(true);
  expect(validate({ targets: [{ target: "elbow", value: null, unit: "rad" }] })).toBe(false);
});

test("the tool listing is under 12 kB", () => {
  expect(Buffer.byteLength(JSON.stringify(listTools("control")))).toBeLessThan(12_000);
});

test("validation ends with the first invalid step, or the first item over a list's limit, so that its cost is bounded", () => {
  const steps = Array(32).fill({ targets: Array(64).fill({}) });
  const countIssues = (input: object) => ARGUMENTS.propose.safeParse(input).error.issues.length;

  expect([steps, JSON.stringify(steps)].map((each) => countIssues({ steps: each }))).toEqual([3 * 64, 3 * 64]);
  expect(countIssues({ ...STEP, position: Array(20_000).fill({}) })).toBeLessThan(10);
  expect(parseArguments("propose", { steps: Array(33).fill(STEP) }).error.message).toContain("at most 32 items");
});

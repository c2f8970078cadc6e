import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { FORMAT_VERSION } from "../../../src/events/events.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { ROOT, runCli } from "../../support/cli.js";
import { extractCodeLines, readRepositoryFile } from "../../support/docs.js";
import { readDataDirectoryEvents, runCliJson } from "../../support/server-log.js";

const FIXTURES = join(ROOT, "tests/fixtures");
const formats = readdirSync(FIXTURES).filter((name) => /^format-\d+$/.test(name));

/** Rules 2 word some messages otherwise, measure the workspace between steps, and wait longer for rest. */
const CHANGED_PATHS = /message$|^extremes\.|^refusal\.value$|^preview\.steps$/;

function copyDataDirectory(format: string, target = createTempDirectory()): string {
  cpSync(join(FIXTURES, format, "data"), target, { recursive: true });
  return target;
}

it("fixtures of the current format exist", () => {
  expect(formats).toContain(`format-${FORMAT_VERSION}`);
});

// A failure here means that users' logs have become unreadable: fix the change, not the fixtures.
// If a checkpoint differs, the fold has changed, if only in its wording: raise CHECKPOINT_LAYOUT.
describe.each(formats)("the fixtures of %s", (format) => {
  it.each(["incident.zip", "excerpt.zip"])("replay from %s, whose head the data directory contains", async (name) => {
    const bundle = join(FIXTURES, format, name);
    const { sources } = await runCliJson("replay", bundle);
    for (const { slices, unchecked } of sources) expect([slices > 0, unchecked]).toEqual([true, 0]);

    const { head } = await runCliJson("verify", bundle);
    expect(await runCliJson("verify", "--data", copyDataDirectory(format), "--head", head)).toMatchObject({
      earlier_head: { ok: true },
    });
  });

  it("replay from the data directory with every state hash, with the same verdicts", async () => {
    const data = copyDataDirectory(format);
    const { outcome, sources } = await runCliJson("replay", "--data", data);
    const steps = (await readDataDirectoryEvents(data)).filter(({ type }) => /^(slice_applied|ticked)$/.test(type));

    expect(outcome).toBe("match");
    for (const { source, slices, unchecked, verdict_changes, rule_changes } of sources) {
      expect([slices, unchecked]).toEqual([steps.filter((event) => event.source === source).length, 0]);
      expect(rule_changes.first).toHaveLength(rule_changes.count);
      expect(verdict_changes).toEqual([]);
      expect(rule_changes.first.filter(({ path }) => !CHANGED_PATHS.test(path))).toEqual([]);
    }
  });

  it("are exported, inspected and replayed by the commands in docs/replay.md", async () => {
    const cwd = createTempDirectory();
    copyDataDirectory(format, join(cwd, ".holdpoint"));

    let output = "";
    for (const line of extractCodeLines(readRepositoryFile("docs/replay.md"), "sh")) {
      const { status, stdout, stderr } = await runCli(line.replace(/ +#.*/, "").split(" ").slice(1), { cwd });
      expect(status, stdout + stderr).toBe(0);
      output += stdout;
    }
    expect(output).toMatch(
      /prop_00010003 stopped.*Wrote incident.zip.*Asked by +person:ben.*(Exact match|The physics matches exactly)/s,
    );
  });
});

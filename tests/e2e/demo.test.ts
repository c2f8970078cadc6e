import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { createTempDirectory } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { runCliInteractively } from "../support/cli-terminal.js";

const DEMO = ["demo", "--pace", "max"];

describe("the demo", () => {
  test("shows a move refused with its reason, one verified and one stopped, and leaves nothing behind", async () => {
    const cwd = createTempDirectory();
    const { status, stdout, stderr } = await runCli(DEMO, { cwd, env: { TMPDIR: cwd } });
    const [introduction, refused, verified, stopped] = stdout.split(/^\d\. /m);

    expect(introduction).toContain("UNATTENDED");
    expect(refused).toMatch(/Refused \(zone\): .* s into the move .* zone operator/);
    expect(verified).toMatch(/holding part.*Approved by script:demo.*is verified/s);
    expect(stopped).toMatch(/Approved by script:demo.*is stopped \(\w+\).*stays stopped.*and verifies/s);
    expect({ status, stderr, files: readdirSync(cwd) }).toEqual({ status: 0, stderr: "", files: [] });
  });

  test("at a terminal, asks the person there before each move", async () => {
    const { status, stdout } = await runCliInteractively(DEMO, ["y", "n"], { env: { USER: "ana" } });

    expect(stdout).toMatch(/Approved by person:ana.*is verified.*is refused \(declined\)/s);
    expect(stdout).not.toMatch(/UNATTENDED|is stopped/);
    expect(status).toBe(0);
  });
});

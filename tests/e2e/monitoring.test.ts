import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { request } from "undici";
import { describe, expect, it } from "vitest";
import { findFreePort } from "../../src/app/local-cluster.js";
import { buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { spawnCli } from "../support/cli.js";
import { runMove, startServer } from "../support/server.js";

const writeBuiltinCell = () => writeCell({ secret_arm: buildArmSource({ adapter: "builtin" }) });

describe("an embedded bridge", () => {
  it("answers probes, and counts what it records without naming any source or person", async () => {
    const server = await startServer({ cell: writeBuiltinCell() });
    await runMove(server, buildJointMove(0.3));
    await server.ben.propose(buildJointMove(9)).catch(() => {});
    await server.ben.propose(buildJointMove(0.1));
    const fetchText = async (path: string) => (await fetch(server.url + path)).text();

    expect([await fetchText("/healthz"), await fetchText("/readyz")]).toEqual(["ok\n", "ready\n"]);
    const metrics = await fetchText("/metrics");
    expect(metrics.split("\n")).toEqual(
      expect.arrayContaining([
        'holdpoint_events_total{type="verified",code=""} 1',
        'holdpoint_events_total{type="request_refused",code="range"} 1',
        'holdpoint_sources{state="idle"} 1',
        "holdpoint_pending_proposals 1",
        "holdpoint_ready 1",
        expect.stringMatching(/^holdpoint_commit_seconds_count [1-9]/),
        expect.stringMatching(/^process_cpu_seconds_total /),
      ]),
    );
    expect(metrics).not.toMatch(/secret_arm|person:/);

    // This is the first scrape, so all but a few milliseconds were used before it.
    const getCpuSeconds = (name: string) =>
      Number(new RegExp(`^process_${name}_seconds_total (.+)`, "m").exec(metrics)[1]);
    expect(getCpuSeconds("cpu")).toBeGreaterThan(0.1);
    expect(getCpuSeconds("cpu_user") + getCpuSeconds("cpu_system")).toBeCloseTo(getCpuSeconds("cpu"), 4);
  });

  it("behind a proxy, answers probes by any name and serves metrics only to a non-agent token", async () => {
    const port = await findFreePort();
    const args = ["--port", String(port), "--public-url", "https://cell.invalid"];
    const { tokens } = await startServer({ cell: writeBuiltinCell(), args });
    const fetchStatusCode = async (path: string, headers = {}) => {
      const { statusCode, body } = await request(`http://127.0.0.1:${port}${path}`, { headers });
      await body.dump();
      return statusCode;
    };
    const buildAuthHeader = (token: string) => ({ authorization: `Bearer ${token}` });

    expect(await fetchStatusCode("/readyz", { host: "pod.invalid" })).toBe(200);
    expect(await fetchStatusCode("/metrics", { host: "pod.invalid", ...buildAuthHeader(tokens.viewer) })).toBe(403);
    expect(await fetchStatusCode("/metrics")).toBe(401);
    expect(await fetchStatusCode("/metrics", buildAuthHeader(tokens.agent))).toBe(403);
    expect(await fetchStatusCode("/metrics", buildAuthHeader(tokens.viewer))).toBe(200);
  });

  it("never loads the NATS client", async () => {
    const probe = join(createTempDirectory(), "probe.mjs");
    const packages = "Object.keys(createRequire(import.meta.url).cache).join()";
    writeFileSync(
      probe,
      `import { createRequire } from "node:module"; process.on("exit", () => process.stdout.write(${packages}));`,
    );

    const up = spawnCli(["up", writeBuiltinCell(), "--data", createTempDirectory(), "--port", "0", "--json"], {
      env: { NODE_OPTIONS: `--import ${pathToFileURL(probe)}` },
    });
    await up.waitForOutput(/"url"/);
    const { stdout } = await up.kill("SIGTERM");

    expect(stdout).toContain("prom-client");
    expect(stdout).not.toContain("@nats-io");
  });
});

/** tests/fixtures/format-1-grasp was written by commit aeabba5, on MuJoCo 4.1.0. Its tokens exist only there. */
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { OperatorClient } from "../../../src/client/index.js";
import { FORMAT_VERSION } from "../../../src/events/events.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { ROOT, runCli } from "../../support/cli.js";
import { runMove, startServer } from "../../support/server.js";
import { readDataDirectoryEvents, runCliJson } from "../../support/server-log.js";

const FIXTURE = join(ROOT, "tests/fixtures/format-1-grasp");
const MOVE = { command: "move_to_pose", position: [0.5, 0.1, 0.25], path: "line" };

it("a released data directory keeps its pose, part, stop and tokens, takes a move, and replays", async () => {
  const expected = JSON.parse(readFileSync(join(FIXTURE, "expected.json"), "utf8"));
  const data = createTempDirectory();
  cpSync(join(FIXTURE, "data"), data, { recursive: true });
  const releasedEvents = await readDataDirectoryEvents(data);
  const { head } = await runCliJson("verify", "--data", data);

  const server = await startServer({ cell: join(FIXTURE, "cell.yaml"), data });
  const [ana, ben] = ["ana", "ben"].map(
    (name) => new OperatorClient({ url: server.url, token: expected.tokens[name] }),
  );

  const { step, tool, objects } = expected.observation;
  const entities = expected.observation.entities.map((joint) => ({ ...joint, kind: "joint", joint_type: joint.kind }));
  const observation = await ana.observe();
  expect(observation).toMatchObject({ step, entities, tool, objects, held: "part", state: "stopped" });
  expect(observation.source.engine_version).not.toBe("4.1.0");
  expect((await ana.status()).sources[0].stops).toEqual(expected.status.stops);
  await expect(ben.propose(MOVE)).rejects.toMatchObject({ code: "stopped" });

  await ana.clear({ stop_id: expected.status.stop_id });
  expect(await runMove({ ...server, ana, ben }, MOVE)).toMatchObject({ state: "verified" });
  const moved = await ana.observe();
  expect(moved.held).toBe("part");
  expect(moved.objects[0].position[2]).toBeCloseTo(0.245, 2);
  await server.kill("SIGTERM");

  const events = await readDataDirectoryEvents(data);
  expect(events.slice(0, releasedEvents.length)).toEqual(releasedEvents);
  expect([...new Set(events.map(({ v }) => v))]).toEqual([1, FORMAT_VERSION]);

  const bundle = join(createTempDirectory(), "upgraded.zip");
  await runCliJson("export", "--data", data, "--out", bundle);
  const slices = events.filter(({ type }) => type === "slice_applied").length;
  for (const log of [["--data", data], [bundle]]) {
    expect(await runCliJson("verify", ...log, "--head", head)).toMatchObject({ ok: true, earlier_head: { ok: true } });
    expect(await runCliJson("replay", ...log)).toMatchObject({
      outcome: "match",
      events: events.length,
      sources: [{ slices, unchecked: 0, obstacles: [] }],
    });
  }

  const mcap = join(createTempDirectory(), "upgraded.mcap");
  expect(await runCli(["export", "--data", data, "--out", mcap])).toMatchObject({ status: 0 });
});

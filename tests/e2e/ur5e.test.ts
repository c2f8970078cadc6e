import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { connectAgent } from "../support/agents.js";
import { createTempDirectory } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { type Server, startServer } from "../support/server.js";
import { describeShared, resolveSharedPath } from "../support/shared.js";

const findById = (items, expectedId: string) => items.find(({ id }) => id === expectedId);

describeShared("a UR5e, from `init` to `up` with no edits", () => {
  let server: Server;

  beforeAll(async () => {
    const cwd = createTempDirectory();
    const result = await runCli(["init", resolveSharedPath("robots/ur5e/scene.xml"), "--out", "cell.yaml"], { cwd });
    expect(result).toMatchObject({ status: 0, stderr: "" });
    server = await startServer({ cell: join(cwd, "cell.yaml") });
  });

  describe.each(["1.x", "2.x"] as const)("with the official %s client", (sdk) => {
    test("a move of 0.5 rad is proposed, approved by a person, verified, and read by the agent", async () => {
      const agent = await connectAgent(server.url, server.tokens.agent, { sdk });
      const target = "shoulder_pan";
      const before = (await agent.observe()).data;
      const value = findById(before.entities, target).pos + 0.5;

      const { data } = await agent.propose({ command: "set_position_target", target, value, unit: "rad" });
      const { proposal_id } = data.proposal;
      expect((await agent.observe()).data.entities).toEqual(before.entities);

      const waiting = agent.observe({ proposal_id, wait_s: 50 });
      expect(await server.runCommand(["approve", proposal_id, "--digest", data.digest])).toMatchObject({ status: 0 });

      const after = (await waiting).data;
      expect(after.proposal).toMatchObject({ state: "verified", approvals: [{ by: "person:ana" }] });
      expect(after.proposals[0]).toEqual({ proposal_id, state: "verified", code: "verified" });
      expect(Math.abs(findById(after.entities, target).pos - value)).toBeLessThan(0.01);
    });
  });

  test("a move that would leave the workspace is refused with the point, the time and the distance", async () => {
    await server.ana.reset();
    const agent = await connectAgent(server.url, server.tokens.agent);
    const before = (await agent.observe()).data;

    const targets = [
      { target: "shoulder_lift", value: -1.57, unit: "rad" },
      { target: "elbow", value: 0, unit: "rad" },
    ];
    const { error } = await agent.propose({ command: "set_position_target", targets });

    expect(error).toMatchObject({ code: "workspace", part: "attachment_site_z", unit: "m" });
    expect(error.after_s).toBeGreaterThan(0);
    expect(error.excess).toBeGreaterThan(0.01);
    for (const text of [error.part, `${error.after_s} s`, `${error.excess} m`]) expect(error.message).toContain(text);
    expect((await agent.observe()).data.entities).toEqual(before.entities);
  });

  test("the log of all this verifies", async () => {
    const verified = await runCli(["verify", "--data", server.data, "--json"]);
    expect(JSON.parse(verified.stdout)).toMatchObject({ ok: true });
  });
});

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { connectAgent } from "../support/agents.js";
import { buildWideLimits, openMujocoModel } from "../support/arms.js";
import { buildArmEnvelope, buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../support/cli.js";
import { runCliInteractively } from "../support/cli-terminal.js";
import { type Server, startServer } from "../support/server.js";

const matchOutput = (status: number, stream: "stdout" | "stderr", text: string | RegExp) => ({
  status,
  [stream]: typeof text === "string" ? expect.stringContaining(text) : expect.stringMatching(text),
});

describe("the command line", () => {
  test("fails when its output cannot be written", async () => {
    const wrapperCommand = ["sh", "-c", '"$@" > /dev/full', "sh"];
    const result = await runCli(["token", "add", "person:ana", "--data", createTempDirectory()], {
      wrapperCommand,
    });
    expect(result).toMatchObject(matchOutput(2, "stderr", "The output could not be written"));
  });

  test("refuses a data directory and a broker together", async () => {
    const result = await runCli(["verify", "--data", createTempDirectory(), "--nats", "nats://127.0.0.1:1"]);
    expect(result).toMatchObject(matchOutput(2, "stderr", "not both"));
  });

  test("takes a model after --model-folder", async () => {
    const [directory, out] = [createTempDirectory(), join(createTempDirectory(), "cell.yaml")];
    expect(await runCli(["init", "--out", out, "--model-folder", directory, "joint1"])).toMatchObject({ status: 0 });
  });

  test("reports a server that accepts a stop request and never responds", async () => {
    const silent = createServer(() => {}).listen(0, "127.0.0.1");
    await once(silent, "listening");

    const env = { HOLDPOINT_URL: `http://127.0.0.1:${silent.address().port}`, HOLDPOINT_TOKEN: "any" };
    const result = await runCli(["stop"], { env }).finally(() => silent.close());
    expect(result).toMatchObject(matchOutput(2, "stderr", "No Holdpoint answered"));
  });

  test("prints the package's version", async () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    expect(await runCli(["--version"])).toMatchObject({ status: 0, stdout: `${version}\n` });
  });

  test.each([
    [["aprove"], "Did you mean approve?"],
    [["up", "--port", "http"], "whole number"],
    [["up", "--pace", "0"], "above 0"],
    [["token", "add", "ana"], "person:NAME"],
    [["token", "add", "agent:bot", "--role", "approver"], "Only a person has a role"],
    [["status"], "Set HOLDPOINT_TOKEN"],
    [["verify"], "There is no log"],
    [["check", "absent.yaml"], "absent.yaml: there is no such file"],
    [["propose"], "Give one of"],
    [["propose", "--pose", "1,2"], "3 numbers"],
  ])("%j exits with status 2 and gives the reason", async (args, expectedError) => {
    expect(await runCli(args, { cwd: createTempDirectory() })).toMatchObject({
      ...matchOutput(2, "stderr", expectedError),
      stdout: "",
    });
  });

  test("a first `up` prints how to sign in and how to connect an agent, and those lines work", async () => {
    const args = ["up", writeCell(), "--data", createTempDirectory(), "--port", "0"];
    const first = spawnCli(args);
    const [, url, token] = await first.waitForOutput(/export HOLDPOINT_URL=(\S+) HOLDPOINT_TOKEN=(\S+).*More tokens/s);
    const settings = first.output.stdout.match(/\{"mcpServers".*/g);
    const [http, stdio] = settings.map((line) => JSON.parse(line).mcpServers.holdpoint);

    const agent = await connectAgent(http.url, http.headers.Authorization.replace("Bearer ", ""));
    const { proposal_id } = (await agent.propose(buildJointMove(0.1))).data.proposal;
    const pending = await runCli(["pending"], { env: { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: token } });
    expect(pending.stdout).toContain(proposal_id);
    expect(stdio.args).toEqual([join(ROOT, "dist/src/cli/main.js"), "mcp"]);
    expect(`Bearer ${stdio.env.HOLDPOINT_TOKEN}`).toBe(http.headers.Authorization);

    await first.kill("SIGINT");
    const second = spawnCli(args);
    await second.waitForOutput(/More tokens/);
    expect(second.output.stdout).not.toContain("HOLDPOINT_TOKEN=");
  });
});

describe("operator commands", () => {
  let server: Server;
  let env: Record<string, string>;

  beforeAll(async () => {
    server = await startServer();
    env = { HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: server.tokens.ana };
  });
  beforeEach(async () => {
    await server.ana.clear();
    await server.ana.reset();
  });

  const submitProposal = async (overrides = {}) =>
    (await server.ben.propose(buildJointMove(0.3, overrides))).proposal.proposal_id;
  const getProposalState = async (id: string) => (await server.ana.show(id)).state;

  test("propose, pending, show and approve take a move from proposed to verified", async () => {
    const proposed = await server.runCommand(
      ["propose", "joint_1=0.3", "joint_2=-0.2rad", "--reason", "Tuck in"],
      server.tokens.ben,
    );
    const [id] = /prop_\d+/.exec(proposed.stdout);
    const { digest } = await server.ana.show(id);

    const expectedRow = new RegExp(`${id} +arm +person:ben +0 of 1 +\\d+ s +joint_1 to 0.3 rad, joint_2 to -0.2 rad`);
    expect(await server.runCommand(["pending"])).toMatchObject(matchOutput(0, "stdout", expectedRow));

    const shown = await server.runCommand(["show", id]);
    const approved = await server.runCommand(["approve", id, "--yes"]);
    const expectedTexts = [
      "person:ben",
      "→ 0.3 rad (17.2°)",
      `"Tuck in" (the requester's words, unverified)`,
      "Tightest",
      digest,
    ];
    for (const text of expectedTexts) for (const { stdout } of [shown, approved]) expect(stdout).toContain(text);
    expect(approved).toMatchObject(matchOutput(0, "stdout", `Approved by person:ana.\n${id} is verified.`));

    const { stdout } = await runCli(["log", "--data", server.data]);
    expect(stdout).toMatch(new RegExp(`person:ben proposed ${id}.*person:ana approved ${id}`, "s"));
  });

  test.each([
    [["joint_1=1.2"], 1, "Refused (workspace)"],
    [["joint_1=45deg"], 1, "Refused (unit)"],
    [["joint_1=0,5"], 2, "is not a target"],
    [["joint_1=0.5", "--speed", "7"], 2, "`speed` must be at most 1"],
    [["joint_1=0.5", "--path", "line"], 2, "`path` cannot be given"],
    [["joint_1=0.5", "--source", "leg"], 2, "Sources: arm"],
  ])("propose %j is refused with status %i", async (args, status, expectedError) => {
    expect(await server.runCommand(["propose", ...args])).toMatchObject(matchOutput(status, "stderr", expectedError));
    expect(await server.ana.pending()).toEqual({ pending: [] });
  });

  test("approve needs a yes, or the digest that was shown", async () => {
    const id = await submitProposal();

    expect(await server.runCommand(["approve", id])).toMatchObject(matchOutput(2, "stderr", "no terminal"));
    expect(await server.runCommand(["approve", id, "--digest", "0123"])).toMatchObject(
      matchOutput(1, "stderr", "digest_mismatch"),
    );
    expect(await runCliInteractively(["approve", id], [""], { env })).toMatchObject(
      matchOutput(1, "stderr", "Not approved"),
    );
    expect(await getProposalState(id)).toBe("proposed");

    expect((await runCliInteractively(["approve", id], ["y"], { env })).status).toBe(0);
    expect(await getProposalState(id)).toBe("verified");
  });

  test("decline records its note", async () => {
    const id = await submitProposal();

    expect((await server.runCommand(["decline", id, "--note", "Too near"])).status).toBe(0);
    expect((await server.runCommand(["show", id])).stdout).toMatch(/refused \(declined\).*Too near/);
  });

  test("stop holds the machine, status says who stopped it, and clear releases it", async () => {
    const stopped = await server.runCommand(["stop", "--reason", "Smoke\u001b[2J"], server.tokens.viewer);
    expect(stopped).toMatchObject(matchOutput(0, "stdout", /^arm is held\. The stop, stop_\w+, is recorded\./));

    const { stdout } = await server.runCommand(["status"]);
    expect(stdout).toMatch(/arm +stopped.*by person:vic .*Smoke/s);
    expect(stdout).not.toContain("\u001b");

    expect(await server.runCommand(["clear"], server.tokens.viewer)).toMatchObject(
      matchOutput(1, "stderr", "Refused (forbidden)"),
    );
    expect((await runCliInteractively(["clear"], ["n"], { env })).status).toBe(1);
    expect(await server.runCommand(["clear"])).toMatchObject(matchOutput(0, "stdout", /Smoke.*Cleared/s));
    expect((await server.ana.observe()).stopped).toBe(false);
  });

  test("disturb makes the next move stop, which approve reports, and reset restores the starting state", async () => {
    expect((await server.runCommand(["disturb", "--force", "0,0,-40", "--after", "0.2"])).status).toBe(0);
    expect(await server.runCommand(["approve", await submitProposal(), "-y"])).toMatchObject(
      matchOutput(1, "stdout", "is stopped (vel)"),
    );

    expect((await server.runCommand(["reset"])).status).toBe(0);
    expect(await server.ana.observe()).toMatchObject({ step: 0, stopped: true });
  });

  test("with --json, stdout is one JSON value", async () => {
    const [first, second] = [await submitProposal(), await submitProposal()];
    const cases = [
      [["status"], { you: { id: "person:ana" } }],
      [["pending"], { pending: [{ proposal_id: first }, { proposal_id: second }] }],
      [["show", first], { state: "proposed" }],
      [["propose", "joint_1=0.1", "--preview-only"], { status: "previewed" }],
      [["decline", first], { declined: true }],
      [["approve", second, "--yes"], { approver: "person:ana", state: "verified" }],
      [["disturb", "--payload", "1"], { disturbed: true }],
      [["stop"], { held: true }],
      [["clear"], { stopped: false }],
      [["reset"], { reset: true }],
    ] as const;

    for (const [args, reply] of cases) {
      expect(JSON.parse((await server.runCommand([...args, "--json"])).stdout), args[0]).toMatchObject(reply);
    }
  });

  test("a stop that reaches no server is reported", async () => {
    const killed = await startServer({ cell: writeCell({ arm: buildArmSource({ adapter: "builtin" }) }) });
    await killed.kill();

    expect(await killed.runCommand(["stop"])).toMatchObject(
      matchOutput(2, "stderr", `No Holdpoint answered at ${killed.url}`),
    );
  });
});

describe("propose, on an arm with a gripper", () => {
  let server: Server;

  beforeAll(async () => {
    const envelope = buildArmEnvelope({ ...buildWideLimits(await openMujocoModel("arm6")), workspace: undefined });
    server = await startServer({ cell: writeCell({ arm: buildArmSource({ model: "arm6", envelope }) }) });
  });

  async function proposeAndApprove(...args: string[]): Promise<string> {
    const proposed = await server.runCommand(["propose", ...args], server.tokens.ben);
    expect(proposed).toMatchObject(matchOutput(0, "stdout", /^Proposed prop_\d+/));

    const approved = await server.runCommand(["approve", /prop_\d+/.exec(proposed.stdout)[0], "--yes"]);
    expect(approved).toMatchObject(matchOutput(0, "stdout", "is verified"));
    return approved.stdout;
  }
  const getPositionAboveTool = async (metres: number) => {
    const [x, y, z] = (await server.ana.observe()).tool.position;
    return [x, y, z + metres];
  };
  const getGripperOpening = async () => (await server.ana.observe()).entities.find(({ gripper }) => gripper).pos;

  test("takes a pose, a path and a speed, and the approver sees all three", async () => {
    const pose = await getPositionAboveTool(0.05);

    const shown = await proposeAndApprove("--pose", pose.join(), "--path", "line", "--speed", "0.5");
    expect(shown).toMatch(/the tool to \(.*\) m in a straight line at 50% speed, oriented \[/);
    expect((await getPositionAboveTool(0))[2]).toBeCloseTo(pose[2], 2);
  });

  test("takes an opening", async () => {
    expect(await proposeAndApprove("--gripper", "0.03")).toContain("gripper to 0.03 m");
    expect(await getGripperOpening()).toBeCloseTo(0.03, 2);
  });

  test("takes steps from a file, and names the line of a bad one", async () => {
    const steps = join(createTempDirectory(), "steps.yaml");
    const first = `- { command: move_to_pose, position: [${await getPositionAboveTool(-0.05)}] }\n`;

    writeFileSync(steps, `${first}- { command: set_gripper, unit: m }\n`);
    const bad = await server.runCommand(["propose", "--steps", steps]);
    expect(bad).toMatchObject(matchOutput(2, "stderr", `${steps}:2: \`1.value\` is required`));

    writeFileSync(steps, `${first}- { command: set_gripper, value: 0.06, unit: m }\n`);
    expect(await proposeAndApprove("--steps", steps)).toMatch(/1\. the tool to .*\n.*2\. gripper to 0.06 m \(at /);
    expect(await getGripperOpening()).toBeCloseTo(0.06, 2);
  });
});

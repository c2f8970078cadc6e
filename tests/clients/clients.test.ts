import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { DEMO_CELL } from "../../src/cell/cell.js";
import { DEFAULT_URL } from "../../src/client/operator-client.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT } from "../support/cli.js";
import { extractCodeBlocks, readRepositoryFile } from "../support/docs.js";
import { startServer } from "../support/server.js";
import { fillWithNulls } from "../support/strict-mode.js";
import { startMockModel } from "./mock-model.js";

const PAGE = readRepositoryFile("docs/tools.md");
const BIN_DIRECTORIES = ["node_modules/.bin", "python/bin"].map((path) => join(ROOT, ".tools/clients", path));
const MOVE = {
  steps: [{ command: "move_to_pose", position: [0.5, 0.2, 0.16] }],
  reason: "\u26a0\ufe0f Above the part",
};

/** Starts Holdpoint and a mock model, and gives a client an empty home directory and no inherited variables. */
async function createFixture(buildInput: (schema: object) => object = () => MOVE) {
  const [server, model, home] = [
    await startServer({ cell: DEMO_CELL }),
    await startMockModel(buildInput),
    createTempDirectory(),
  ];
  const baseEnv = {
    PATH: [...BIN_DIRECTORIES, dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    HOME: home,
    AGENT_TOKEN: server.tokens.agent,
    HTTP_PROXY: model.url,
    HTTPS_PROXY: model.url,
    NO_PROXY: "127.0.0.1",
  };
  const substitute = (text: string) =>
    text.replaceAll(DEFAULT_URL, server.url).replace(/\bTOKEN\b/, server.tokens.agent);

  return {
    modelUrl: model.url,
    toolResults: model.toolResults,

    writeFile(path: string, content: string) {
      mkdirSync(dirname(join(home, path)), { recursive: true });
      writeFileSync(join(home, path), substitute(content));
    },

    async runShell(command: string, env = {}) {
      const options = { cwd: home, env: { ...baseEnv, ...env }, timeout: 240_000 };
      const { stdout, stderr } = await promisify(execFile)(
        "sh",
        ["-c", `exec ${substitute(command)} </dev/null`],
        options,
      );
      return stdout + stderr;
    },

    /** Expects one waiting proposal from the agent, whose id is in `result`. */
    async expectProposalFiled(result: unknown, output = "") {
      const { pending } = await server.ana.pending();
      expect(pending, output + JSON.stringify(result)).toMatchObject([{ requested_by: "agent:bot" }]);
      expect(JSON.stringify(result)).toContain(pending[0].proposal_id);
      expect(model.otherHosts).toEqual([]);
    },
  };
}

function getSetupCommand(client: string): string {
  return new RegExp(`^\\| ${client} +\\| \`([^\`]+)\``, "m").exec(PAGE)[1];
}

test("Claude Code files a proposal", async () => {
  const { modelUrl, toolResults, runShell, expectProposalFiled } = await createFixture();
  const env = {
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_API_KEY: "dummy",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_TELEMETRY: "1",
    DISABLE_ERROR_REPORTING: "1",
  };

  await runShell(getSetupCommand("Claude Code"), env);
  const output = await runShell('claude --print "Propose a move" --allowedTools mcp__holdpoint', env);
  await expectProposalFiled(toolResults, output);
});

test("Codex files a proposal", async () => {
  const { modelUrl, toolResults, writeFile, runShell, expectProposalFiled } = await createFixture();
  writeFile(
    ".codex/config.toml",
    `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { apps = false, plugins = false }
model_providers.mock = { name = "mock", base_url = "${modelUrl}/v1", env_key = "MOCK_API_KEY" }
`,
  );

  await runShell(getSetupCommand("Codex"));
  const output = await runShell('codex exec --skip-git-repo-check "Propose a move"', { MOCK_API_KEY: "dummy" });
  await expectProposalFiled(toolResults, output);
});

test("Gemini CLI files a proposal, with its own wait_for_previous", async () => {
  const { modelUrl, toolResults, writeFile, runShell, expectProposalFiled } = await createFixture(() => ({
    ...MOVE,
    wait_for_previous: true,
  }));
  const settings = {
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    security: { auth: { selectedType: "gemini-api-key" } },
  };
  writeFile(".gemini/settings.json", JSON.stringify(settings));
  writeFile(
    ".gemini/policies/holdpoint.toml",
    '[[rule]]\nmcpName = "holdpoint"\ntoolName = "*"\ndecision = "allow"\npriority = 100\n',
  );
  const env = { GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_API_KEY: "dummy", GEMINI_CLI_TRUST_WORKSPACE: "true" };

  await runShell(getSetupCommand("Gemini CLI"), env);
  const output = await runShell('gemini --model mock --prompt "Propose a move"', env);
  await expectProposalFiled(toolResults, output);
});

test("the MCP Python SDK files a proposal", async () => {
  const { writeFile, runShell, expectProposalFiled } = await createFixture();
  writeFile("agent.py", extractCodeBlocks(PAGE, "python")[0]);
  await expectProposalFiled(await runShell("python agent.py"));
});

test("Python's openai-agents files a proposal that satisfies its strict schema", async () => {
  const schemas = [];
  const { modelUrl, toolResults, writeFile, runShell, expectProposalFiled } = await createFixture((schema) => {
    schemas.push(schema);
    return fillWithNulls(schema, MOVE);
  });
  writeFile("agent.py", extractCodeBlocks(PAGE, "python")[1]);
  const env = { OPENAI_BASE_URL: `${modelUrl}/v1`, OPENAI_API_KEY: "dummy", OPENAI_AGENTS_DISABLE_TRACING: "1" };

  await expectProposalFiled(toolResults, await runShell("python agent.py", env));
  expect(schemas[0].required).toEqual(Object.keys(schemas[0].properties));
  expect(new Ajv().validate(schemas[0], fillWithNulls(schemas[0], MOVE))).toBe(true);
});

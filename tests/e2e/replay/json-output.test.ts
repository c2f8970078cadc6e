import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { escapeJson } from "../../../src/cli/terminal/output.js";
import { computeLinkHash, GENESIS } from "../../../src/log/chain.js";
import { runCli } from "../../support/cli.js";
import { startServer } from "../../support/server.js";

const CONTROLS = "\u009b2J \u007f \u202e \u2028 \u{e0041}";

test("JSON is escaped for a terminal, and keeps its value", () => {
  const escaped = escapeJson(`{\r\n\t"text": "${CONTROLS} é 😀"}`);

  expect(escaped).toBe('{   "text": "\\u009b2J \\u007f \\u202e \\u2028 \\udb40\\udc41 é 😀"}');
  expect(JSON.parse(escaped)).toEqual({ text: `${CONTROLS} é 😀` });
});

test("`log --json` prints each event as stored, and escapes what a terminal would act on", async () => {
  const server = await startServer();
  await server.kill("SIGTERM");

  using database = new DatabaseSync(`${server.data}/log.db`);
  const rows = database.prepare("SELECT seq, hash, text FROM events ORDER BY seq").all();
  const { seq, hash } = rows.at(-1) ?? GENESIS;
  const counts = { [CONTROLS]: 1 };
  const text = JSON.stringify({
    v: 2,
    source: "arm",
    at: 1,
    seq: seq + 1,
    type: "refusals_counted",
    by: "agent:a",
    counts,
  });
  database.prepare("INSERT INTO events VALUES ('arm', ?, ?, ?)").run(seq + 1, computeLinkHash(hash, text), text);

  const lines = (await runCli(["log", "--json", "--data", server.data])).stdout.trimEnd().split("\n");
  const lastLine = lines.pop();
  expect(lines).toEqual(rows.map((row) => row.text));
  expect(lastLine).toMatch(/^[ -~]+$/);
  expect(JSON.parse(lastLine)).toEqual(JSON.parse(text));
});

import { existsSync, readdirSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { GATE_ENDPOINTS } from "../../../src/api/gate-endpoints.js";
import { REFUSAL_STATUS } from "../../../src/events/refusal.js";
import { HOLDPOINT_VERSION } from "../../../src/events/version.js";
import { TOOL_LISTING } from "../../../src/mcp/tools.js";
import { readRepositoryFile } from "../../support/docs.js";

const ROOT = new URL("../../../", import.meta.url);
const PAGES = readdirSync(new URL("docs", ROOT))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

test("the version in the code is the package's, and the changelog has it", () => {
  expect(HOLDPOINT_VERSION).toBe(JSON.parse(readRepositoryFile("package.json")).version);
  expect(readRepositoryFile("CHANGELOG.md")).toContain(`## ${HOLDPOINT_VERSION}`);
});

test("the README links every page", () => {
  const readme = readRepositoryFile("README.md");
  expect(PAGES.filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});

test("every link between pages resolves", () => {
  const listAnchors = (page: string) =>
    (readRepositoryFile(page).match(/(?<=^#+ ).*/gm) ?? []).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );

  const broken = ["README.md", "SECURITY.md", ...PAGES].flatMap((page) =>
    [...readRepositoryFile(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? posix.join(posix.dirname(page), path) : page;
      const isValid = existsSync(new URL(target, ROOT)) && (!anchor || listAnchors(target).includes(anchor));
      return isValid ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the operating page gives each refusal code with its status, and each of the gate's routes", () => {
  const page = readRepositoryFile("docs/operating.md");
  const listed = [...page.matchAll(/^\| (\d{3}) +\| ([^|]+)\|/gm)].flatMap(([, status, codes]) =>
    codes.match(/\w+/g).map((code) => [code, Number(status)]),
  );

  expect(Object.fromEntries(listed)).toEqual(REFUSAL_STATUS);
  for (const { method, path } of GATE_ENDPOINTS) expect(page).toContain(`\`${method} ${path.replace(/:\w+/, "ID")}\``);
});

test("the tools page explains every argument of every tool", () => {
  const page = readRepositoryFile("docs/tools.md");

  for (const { name, inputSchema } of TOOL_LISTING) {
    expect(page).toContain(`## ${name}`);
    expect(Object.keys(inputSchema.properties).filter((key) => !page.includes(`\`${key}\``))).toEqual([]);
  }
});

test("the architecture page says where each stored format's number is", () => {
  const rows = [...readRepositoryFile("docs/architecture.md").matchAll(/^\| `([A-Z_]+)` +\| `([^`]+)`/gm)];

  expect(rows).toHaveLength(4);
  for (const [, name, file] of rows) expect(readRepositoryFile(file)).toContain(`export const ${name} =`);
});

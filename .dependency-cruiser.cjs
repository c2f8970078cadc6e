/** Imports run downward only. Directories in one row may import each other, but never in a cycle. */
const LAYERS = [
  ["cli", "index.ts"],
  ["init"],
  ["app"],
  ["mcp", "api", "client"],
  ["fuzz"],
  ["queries"],
  ["export"],
  ["replay", "conformance"],
  ["cluster"],
  ["bridge"],
  ["runner"],
  ["log"],
  ["cell", "identity", "nats"],
  ["decisions"],
  ["projections", "machines"],
  ["envelope"],
  ["planning"],
  ["device"],
  ["protocol"],
  ["events"],
  ["geometry"],
];
const getLayerIndex = (name) => LAYERS.findIndex((names) => names.includes(name));
const PURE_DIRECTORIES = LAYERS.slice(getLayerIndex("decisions")).flat();
const COMPOSITION_DIRECTORIES = ["init", "app"];

const buildPattern = (names) => `^src/(${names.join("|")})(/|$)`;
const buildRule = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...LAYERS.slice(1).map((names, index) =>
      buildRule(
        `${names[0]}-imports-downward`,
        { path: buildPattern(names) },
        { path: buildPattern(LAYERS.slice(0, index + 1).flat()) },
      ),
    ),
    buildRule("no-cycles", {}, { circular: true }),
    buildRule("no-unresolved", {}, { couldNotResolve: true }),
    buildRule("every-directory-has-a-layer", { path: "^src/", pathNot: buildPattern(LAYERS.flat()) }, {}),
    buildRule("library-excludes-cli", { path: "^src/index\\.ts$" }, { path: "^src/cli/" }),
    buildRule(
      "core-does-no-io",
      { path: buildPattern(PURE_DIRECTORIES) },
      { dependencyTypes: ["core"], pathNot: "^(node:)?crypto$" },
    ),
    buildRule(
      "only-composition-imports-adapters",
      { path: "^src/", pathNot: buildPattern(COMPOSITION_DIRECTORIES) },
      { path: "^adapters/" },
    ),
    buildRule(
      "only-composition-imports-stores",
      { path: "^src/", pathNot: buildPattern([...COMPOSITION_DIRECTORIES, "log"]) },
      { path: "^src/log/(sqlite|memory|jetstream)" },
    ),
    buildRule(
      "adapters-import-only-the-device-interface",
      { path: "^adapters/" },
      { path: "^src/", pathNot: buildPattern(["device", "protocol", "events", "geometry"]) },
    ),
    buildRule(
      "checker-is-independent",
      { path: "^src/fuzz/checker/" },
      {
        path: "^src/",
        pathNot: "^src/(fuzz/checker/|events/|protocol/|device/device\\.ts|geometry/collision-scene\\.ts|log/log\\.ts)",
      },
    ),
    buildRule(
      "oracle-is-independent",
      { path: "^src/fuzz/verdicts/oracle/" },
      { path: "^(src|adapters)/", pathNot: "^src/fuzz/verdicts/oracle/" },
    ),
    buildRule(
      "adapters-are-independent",
      { path: "^adapters/([^/]+)/" },
      { path: "^adapters/", pathNot: "^adapters/$1/" },
    ),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};

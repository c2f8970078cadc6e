import { appendFileSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { openDevice } from "../../../src/app/adapters.js";
import { packModel } from "../../../src/app/source-models.js";
import { createDeviceOpener } from "../../../src/app/stored-models.js";
import { readCell } from "../../../src/cell/cell.js";
import { hashModel } from "../../../src/device/model.js";
import { sha256 } from "../../../src/events/digest.js";
import { writeFiles } from "../../support/models.js";

const EXAMPLE = readFileSync(new URL("../../../examples/slide-adapter.mjs", import.meta.url), "utf8");
const ENTRY = `import "node:os"; import "./legacy.cjs"; export { default } from './lib/slide.mjs';
  export const load = () => import(\`./lazy.mjs\`);`;

function writeAdapterCell(entry = ENTRY) {
  const cell = writeFiles({
    "cell.yaml": "org: a\nsources:\n  slide: { adapter: ./adapter.mjs }",
    "package.json": '{ "imports": { "#gain": "./gain.mjs" } }',
    "adapter.mjs": entry,
    "lib/slide.mjs": `import "../adapter.mjs"; import "#gain";\n${EXAMPLE}`,
    "legacy.cjs": 'require("./table");',
    "table.json": "[]",
    "gain.mjs": "",
    "lazy.mjs": "",
    "unused.mjs": "",
  });
  const editFile = (name: string) => appendFileSync(join(dirname(cell), name), "\n");
  return { cell, editFile, pack: () => packModel(readCell(cell).sources[0]) };
}

/** The model of a log of release 0.1.0. */
function buildReleasedModel(entry: string) {
  const options = { module_sha256: sha256(entry), own: {} };
  return hashModel({ adapter: "module", id: "adapter", entry: null, files: {}, options });
}

it.each(["lib/slide.mjs", "legacy.cjs", "table.json", "gain.mjs", "lazy.mjs"])(
  "editing the imported file %s changes the model hash, and the earlier model no longer opens",
  async (name) => {
    const { cell, editFile, pack } = writeAdapterCell();
    const packed = await pack();
    editFile(name);

    expect((await pack()).sha256).not.toBe(packed.sha256);
    await expect(openDevice(packed)).rejects.toThrow(/imports has changed/);
    await expect(createDeviceOpener(cell)(packed)).rejects.toThrow(/have changed/);
  },
);

it("the model hash depends on neither the directory nor a file that is not imported", async () => {
  const [first, second] = [writeAdapterCell(), writeAdapterCell()];
  second.editFile("unused.mjs");
  expect((await second.pack()).sha256).toBe((await first.pack()).sha256);
});

it("a module without imports keeps its released hash", async () => {
  expect((await writeAdapterCell(EXAMPLE).pack()).sha256).toBe(buildReleasedModel(EXAMPLE).sha256);
});

it("the released model of a module with imports opens from its cell", async () => {
  const released = buildReleasedModel(ENTRY);
  const { description } = await createDeviceOpener(writeAdapterCell().cell)(released);
  expect(description.model_sha256).toBe(released.sha256);
});

/** Opens MuJoCo sources for the verdict fuzzer, which imports no adapter. */
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { MainModule } from "@mujoco/mujoco";
import { buildCellModelIndex } from "../../adapters/mujoco/cell-layout.js";
import { readNames } from "../../adapters/mujoco/compiled-model.js";
import { createDevice } from "../../adapters/mujoco/device.js";
import { compileModel, loadEngine } from "../../adapters/mujoco/engine.js";
import type { MujocoSimulator } from "../../adapters/mujoco/simulator.js";
import { type CellSource, readCell } from "../cell/cell.js";
import type { Simulator } from "../device/device.js";
import { createCellFuzzer, createMachineFuzzer, type VerdictFuzzer } from "../fuzz/verdicts/campaign.js";
import type { Subject } from "../fuzz/verdicts/gate-session.js";
import { CELL_FILE } from "../fuzz/verdicts/machine.js";
import { MemoryLog } from "../log/memory-log.js";
import { describeDevice, restoreSnapshot } from "../runner/snapshots.js";
import { inspectModel } from "./inspect-model.js";
import { packModel } from "./source-models.js";

/** A new engine instance costs as much as the moves on several machines, and each model leaks a little in an old one. */
const MODELS_PER_ENGINE = 500;

export function openMachineFuzzer(): VerdictFuzzer {
  let engine: MainModule;
  let modelCount = 0;

  return createMachineFuzzer(async (files) => {
    if (modelCount++ % MODELS_PER_ENGINE === 0) engine = await loadEngine();
    using directory = mkdtempDisposableSync(join(tmpdir(), "holdpoint-fuzz-"));
    writeFiles(directory.path, files);
    return await openSubject(readCell(join(directory.path, CELL_FILE)).sources[0] as CellSource, engine);
  });
}

export async function openCellFuzzer(source: CellSource): Promise<VerdictFuzzer> {
  return createCellFuzzer(await openSubject(source), source.model.additions ?? {});
}

/** Returns true if the verdict fuzzer can aim moves on `source`. */
export function hasAimableMoves({ adapter, envelope }: CellSource): boolean {
  const commands = ["set_position_target", "move_to_pose"] as const;
  return adapter === "mujoco" && commands.some((command) => envelope.allowed_commands.includes(command));
}

export function writeFiles(directory: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
}

async function openSubject(source: CellSource, engine?: MainModule): Promise<Subject> {
  const { id, envelope } = source;
  const hashed = await packModel(source);
  const compiled = await compileModel(hashed.model, { engine });
  const opened = createDevice(compiled, buildCellModelIndex(compiled, hashed.model));
  const description = describeDevice(opened, hashed);

  // A runner frees no simulator, so every runner is given the same two.
  const simulators = [opened.createSimulator(), opened.createSimulator()];
  const { home, violation } = inspectModel(simulators[0] as Simulator, description, envelope);
  const createSimulator = () => {
    const [simulator] = simulators.reverse() as [Simulator];
    restoreSnapshot(simulator, home);
    return simulator;
  };

  const { body_jntadr, jnt_qposadr } = compiled.model;
  const jointAddresses = new Map<string, number>(
    readNames(compiled.model, "link").map((name, body) => [name, jnt_qposadr[body_jntadr[body]]]),
  );
  const device = { description: opened.description, createSimulator };
  const handles = [...simulators.map((each) => (each as MujocoSimulator).data), compiled.model, compiled.checkedModel];
  return {
    id,
    envelope,
    hashed,
    device,
    description,
    violation,
    jointAddresses,
    createLog: () => new MemoryLog(),
    [Symbol.dispose]() {
      for (const handle of handles) handle?.delete();
    },
  };
}

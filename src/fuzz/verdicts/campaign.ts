import * as fc from "fast-check";
import type { Additions } from "../../device/additions.js";
import { ModelError } from "../../device/model.js";
import { CELL_RUNS, MACHINE_RUNS } from "./arbitraries.js";
import type { Subject } from "./gate-session.js";
import { buildMachine, buildVariants } from "./machine.js";
import { compareVerdicts } from "./metamorphic.js";
import { UnreadableModelError } from "./oracle/inputs.js";
import { Oracle } from "./oracle/oracle.js";
import { findUrdfEntry, prepareUrdf } from "./oracle/original-urdf.js";
import type { Finding } from "./oracle/outcome.js";
import { createFrameConverter, playMoves, type RunResult } from "./run.js";
import { addCounts, createVerdictStats, type VerdictStats } from "./stats.js";

const MAX_SHRINK_TRIALS = 250;
/** The directory of a failure's files that holds the changed machine of a metamorphic check. */
const CHANGED_DIRECTORY = "changed";

/** Opens the only source of a cell that is given as file contents by name. */
export type OpenSubject = (files: Record<string, string>) => Promise<Subject>;

export interface VerdictFailure {
  /** A campaign with this seed fails in its first run. */
  seed: number;
  finding: Finding;
  /** The arguments of the moves that lead to the failure. It is the last one's, and the others were executed. */
  commands: object[];
  /** The generated cell and its model, by relative path. */
  files: Record<string, string>;
}

export interface VerdictRun {
  finding: Finding | undefined;
  stats: VerdictStats;
}

/** Generates a run from a seed, plays it, and shrinks it if it fails. */
export interface VerdictFuzzer {
  runSeed(seed: number): Promise<VerdictRun>;
  /** Returns undefined if the run passes. */
  shrinkSeed(seed: number): Promise<VerdictFailure | undefined>;
}

type Play<Run> = (run: Run, stats: VerdictStats) => Promise<RunResult & { files?: Record<string, string> }>;

export function createMachineFuzzer(openSubject: OpenSubject): VerdictFuzzer {
  return createFuzzer(MACHINE_RUNS, async ({ machine, aims, change }, stats) => {
    const [choices, changedChoices] = buildVariants(machine, change);
    const { files, original, limits } = buildMachine(choices);
    using subject = await openSubject(files).catch(ignoreModelError);
    if (!subject) {
      addCounts(stats, { refused_machines: 1, clear: 1, clear_refusals: { model: 1 } });
      return { moves: [] };
    }
    using oracle = await Oracle.open(original, limits);
    using _ = countDistances(oracle, stats);
    if (subject.violation) return countRefusedStart(subject, oracle, stats);

    stats.machines++;
    const result = await playMoves(subject, oracle, aims, stats);
    if (result.finding || !change || !changedChoices) return { ...result, files };

    const changed = buildMachine(changedChoices);
    using changedSubject = await openSubject(changed.files).catch(ignoreModelError);
    if (!changedSubject) return { ...result, files };
    const changedMachine = {
      subject: changedSubject,
      kind: change.kind,
      servoIds: changed.original.servos,
      convertFrame: createFrameConverter(subject, oracle),
    };
    const changedFiles = Object.entries(changed.files).map(([name, text]) => [`${CHANGED_DIRECTORY}/${name}`, text]);
    const difference = await compareVerdicts(changedMachine, oracle, result.moves, stats);
    return { ...(difference ?? result), files: { ...files, ...Object.fromEntries(changedFiles) } };
  });
}

/** Aims moves at the zones and obstacles of a user's source. */
export async function createCellFuzzer(subject: Subject, additions: Additions): Promise<VerdictFuzzer> {
  const { hashed, description, envelope } = subject;
  const { joints, points, tool, scene } = description;
  const original = {
    ...additions,
    entry: hashed.model.entry as string,
    files: hashed.model.files,
    tool: additions.tool ?? points[tool?.point ?? -1],
    gripperLinks: scene?.bodies.flatMap(({ id, role }) => (role === "gripper" ? id : [])) ?? [],
    servos: joints.flatMap(({ id, drive }) => (drive === "servo" ? id : [])),
  };
  if (original.servos.length === 0) throw new UnreadableModelError("it has no servo to aim");
  const urdfEntry = findUrdfEntry(original);
  const urdfOracle =
    urdfEntry &&
    (await Promise.try(() => Oracle.open(prepareUrdf(original, urdfEntry), envelope)).catch(() => undefined));
  const oracle = urdfOracle || (await Oracle.open(original, envelope));

  return createFuzzer(CELL_RUNS, async ({ aims }, stats) => {
    using _ = countDistances(oracle, stats);
    const result = await playMoves(subject, oracle, aims, stats);
    if (urdfEntry && !urdfOracle) stats.converted_moves += result.moves.length;
    return result;
  });
}

function createFuzzer<Run>(runs: fc.Arbitrary<Run>, play: Play<Run>): VerdictFuzzer {
  return {
    async runSeed(seed) {
      const [run] = await fc.sample(runs, { seed, numRuns: 1 });
      const stats = createVerdictStats();
      return { finding: (await play(run as Run, stats)).finding, stats };
    },

    async shrinkSeed(seed) {
      let failure: VerdictFailure | undefined;
      let trialCount = 0;
      const isPassing = async (run: Run) => {
        if (trialCount++ >= MAX_SHRINK_TRIALS) return true;
        const { finding, moves, files = {} } = await play(run, createVerdictStats());
        if (!finding || finding.kind !== (failure ?? { finding }).finding.kind) return true;

        const leadingMoves = moves.filter(({ isExecuted }, index) => isExecuted || index === moves.length - 1);
        failure = { seed, finding, commands: leadingMoves.map(({ command }) => command), files };
        return false;
      };
      // `assert` rejects after it has shrunk, and `failure` is then the smallest.
      await fc
        .assert(fc.property(runs, isPassing), { seed, numRuns: 1 })
        .catch((error) => failure ?? Promise.reject(error));
      return failure;
    },
  };
}

/** The adapter refuses a model that is unstable, as a generated one may be. */
function ignoreModelError(error: unknown): undefined {
  if (!(error instanceof ModelError)) throw error;
}

/** A start that is refused although it is clear counts as one clear move that is refused. */
function countRefusedStart(subject: Subject, oracle: Oracle, stats: VerdictStats): RunResult {
  const home = createFrameConverter(subject, oracle)(subject.device.createSimulator().scene?.positions as Float64Array);
  oracle.setHome(home);
  stats.refused_machines++;
  if (oracle.isPoseClear(home)) addCounts(stats, { clear: 1, clear_refusals: { start: 1 } });
  return { moves: [] };
}

/** On disposal, adds the oracle's measurements since this call to `stats`. */
function countDistances({ scene: { counts } }: Oracle, stats: VerdictStats): Disposable {
  Object.assign(counts, { distances: 0, corrections: 0 });
  return {
    [Symbol.dispose]: () => addCounts(stats, { distances: counts.distances, corrected_distances: counts.corrections }),
  };
}

/** The gate must accept this share of the moves that the oracle finds clear. */
const MIN_ACCEPTANCE = 0.95;
/** With fewer clear moves, one machine that is hard to move could decide the share. */
const MIN_CLEAR_MOVES = 500;

/** Its keys are part of the JSON report. */
export function createVerdictStats() {
  return {
    /** Generated machines that started, and those that the gate refused to start. */
    machines: 0,
    refused_machines: 0,
    moves: 0,
    accepted: 0,
    /** Accepted moves that were also approved and executed. */
    verified: 0,
    clear: 0,
    clear_accepted: 0,
    /** Verdicts that were compared with those for the same geometry, described in another way. */
    comparisons: 0,
    /** Moves judged on the MJCF that a URDF was converted to, because MuJoCo's own reader cannot load the URDF. */
    converted_moves: 0,
    /** Calls of `mj_geomDistance`, and those whose result the second means corrected. */
    distances: 0,
    corrected_distances: 0,
    /** By code. */
    refusals: {} as Record<string, number>,
    clear_refusals: {} as Record<string, number>,
  };
}
export type VerdictStats = ReturnType<typeof createVerdictStats>;

/** Says why a campaign that was to fuzz `machineCount` machines shows a gate that refuses too much. */
export function findAcceptanceFailure(stats: VerdictStats, machineCount: number): string | undefined {
  const { machines, refused_machines, clear, clear_accepted } = stats;
  if (machines < machineCount)
    return `The gate refused to start ${refused_machines} machines, and started ${machines}.`;
  if (clear < MIN_CLEAR_MOVES || clear_accepted >= MIN_ACCEPTANCE * clear) return undefined;
  return `The gate accepted ${clear_accepted} of ${clear} clear moves; expected at least ${100 * MIN_ACCEPTANCE}%.`;
}

/** Adds each count in `part`, at any depth, to the one with its key in `total`. */
export function addCounts<Counts extends object>(total: Counts, part: Partial<Counts>): void {
  const sums = total as Record<string, number | object>;
  for (const [key, value] of Object.entries(part) as [string, number | object][]) {
    if (typeof value === "object") addCounts(sums[key] as object, value);
    else sums[key] = ((sums[key] as number | undefined) ?? 0) + value;
  }
}

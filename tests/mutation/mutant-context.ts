import { INSTRUMENTER_CONSTANTS, type InstrumenterContext } from "@stryker-mutator/api/core";

/**
 * The global that Stryker's instrumented code reads. It reads `activeMutant` at every expression, so `readCount`
 * measures a test's work independently of CPU load.
 */
class MutantContext implements InstrumenterContext {
  currentTestId: string | undefined;
  mutantCoverage: InstrumenterContext["mutantCoverage"];
  readCount = 0;
  private mutantId: string | undefined;
  private maxReads = Infinity;

  get activeMutant(): string | undefined {
    if (++this.readCount > this.maxReads) throw new Error(`Infinite loop: more than ${this.maxReads} expressions`);
    return this.mutantId;
  }

  get isOverBudget(): boolean {
    return this.readCount > this.maxReads;
  }

  /** Resets `readCount`. Without `mutantId`, no mutant is active. */
  activateMutant(mutantId?: string, maxReads = Infinity): void {
    Object.assign(this, { mutantId, maxReads, readCount: 0 });
  }
}

export const mutantContext = new MutantContext();
Object.assign(globalThis, { [INSTRUMENTER_CONSTANTS.NAMESPACE]: mutantContext });

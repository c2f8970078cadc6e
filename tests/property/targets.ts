import { openFuzzTarget } from "../../src/app/fuzz-target.js";
import type { Failure } from "../../src/fuzz/campaign.js";
import { describeFinding } from "../../src/fuzz/checker/promises.js";

/** Opens `cells/NAME.yaml` for fuzzing. */
export function openTarget(name: string, source?: string) {
  return openFuzzTarget({ cell: `${import.meta.dirname}/cells/${name}.yaml`, source });
}

/** Undefined for a pass, so that a failed `toBeUndefined` prints the whole trace. */
export function formatFuzzFailure(failure: Failure | undefined): string | undefined {
  return failure && [`Seed ${failure.seed}: ${describeFinding(failure.finding)}`, ...failure.story].join("\n");
}

/**
 * A computation that can be suspended, so that a worker can serve stops and other requesters during it. It yields at
 * least about once a millisecond, with the number of iterations that it has done since the previous yield.
 */
export type Work<Result> = Generator<number, Result>;

/** `result` is absent if the work was abandoned for exceeding its budget. */
export type LimitedResult<Result> = { result?: Result | undefined; iterations: number };

/** Counts iterations and never time, so that a replay abandons the same work. */
export function* limitWork<Result>(work: Work<Result>, maxIterations: number): Generator<void, LimitedResult<Result>> {
  let iterations = 0;

  while (iterations <= maxIterations) {
    const next = work.next();
    if (next.done) return { result: next.value, iterations };
    iterations += next.value;
    yield;
  }
  return { iterations };
}

export function runToCompletion<Result>(generator: Generator<unknown, Result>): Result {
  for (;;) {
    const next = generator.next();
    if (next.done) return next.value;
  }
}
